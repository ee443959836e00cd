import pandas as pd

from profsweep.api.tune import Tuned
from profsweep.cli.tuning_output import print_tuning
from profsweep.results.tables import read_table, write_table
from profsweep.tune import outcome
from tests.tune.test_search import SWITCHES, Simulated


def printed(search, folder, capsys):
    write_table(folder / "tuning.csv", outcome.trials_table(search))
    trials = read_table(folder / "tuning.csv")
    print_tuning(
        Tuned(folder, outcome.answer(search), outcome.cautions(search), [], trials, pd.DataFrame(), False, 1, folder)
    )
    return [line.strip() for line in capsys.readouterr().out.splitlines() if line.strip()]


def test_the_answer_comes_first_then_each_trial_and_one_line_for_what_does_not_apply(tmp_path, capsys):
    search = Simulated({"compile": 2}, load_ms=10).search()
    first, *lines = printed(search, tmp_path, capsys)

    assert first == outcome.answer(search)
    rows = [line.split()[0] for line in lines]
    assert {"compile=true", "bf16=true"} <= {name for line in lines for name in line.split()}
    untried = [row.move.name for row in search.rows if row.verdict == "not_applicable"]
    assert len(untried) > 3 and not set(untried) & set(rows)
    assert f"These do not apply: {', '.join(untried)}. The report says why." in lines


def test_what_the_budget_left_untried_is_not_said_not_to_apply(tmp_path, capsys):
    lines = printed(Simulated(dict.fromkeys(SWITCHES, 1.5), load_ms=60).search(2), tmp_path, capsys)
    (about_it,) = (line for line in lines if "compile" in line)
    assert about_it.startswith("Note: The budget ran out before")
