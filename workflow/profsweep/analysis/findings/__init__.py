"""What to fix in a run, ranked by the share of the training that each fix could save at most."""

from collections.abc import Iterable
from dataclasses import asdict, fields

import pandas as pd

from profsweep import listing
from profsweep.analysis.findings import rules
from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.analysis.findings.precedence import of_whole_training, urgency, without_symptoms
from profsweep.analysis.result import Analysis
from profsweep.results.notices import Notice, notice
from profsweep.results.record import RunRecord


def find(analysis: Analysis, record: RunRecord | None = None, more: Iterable[Finding] = ()) -> pd.DataFrame:
    """Ask every module of `rules`. `more` were found in other ways."""
    facts = Facts(analysis, record)
    found = [facts.fitted(finding) for module in listing.modules(rules.__name__) if (finding := module.check(facts))]
    found += more
    rows = [
        of_whole_training(asdict(finding), analysis.metrics.get("steps_pct")) for finding in without_symptoms(found)
    ]
    table = pd.DataFrame(sorted(rows, key=urgency), columns=[column.name for column in fields(Finding)])
    saving = table["saving_pct"].astype(float).clip(0, 100)
    # Shown to one decimal, 55.554 must not become 55.55 and then 55.5, beside evidence that says 55.6.
    table["saving_pct"] = saving.round(2).mask((100 * saving).round() % 10 == 5, saving.round(6))
    return table


def doubts(findings: pd.DataFrame) -> list[Notice]:
    """Those that are about the measurement and not the program, as warnings."""
    evidence = findings["evidence"][findings["id"] == "warm_up"]
    return [notice("unfinished_warm_up", evidence=text[0].lower() + text[1:]) for text in evidence]
