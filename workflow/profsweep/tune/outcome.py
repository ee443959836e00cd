"""A finished search as tables and sentences."""

import math
import os
import re
from collections.abc import Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.results import columns
from profsweep.results.notices import Notice, notice
from profsweep.trials import remarks
from profsweep.trials.gain import USUAL_EPOCHS, USUAL_STEPS, WORTH, Gain
from profsweep.tune.moves import Row
from profsweep.tune.patch.writing import Line
from profsweep.tune.search import OUT_OF_BUDGET, STILL_COMPILING, Search
from profsweep.tune.settings import Outcome, Setting
from profsweep.wording import count, duration, number

_ARGUMENTS = re.compile(r"(\w+\(\.\.\., )(.*)\)")
# Start-ups of one setting differ by this much.
_START_NOISE_S = 2


def confirmed(search: Search) -> Outcome | None:
    return search.proof.outcome if search.proof and search.proof.verdict == "confirmed" else None


def trials_table(search: Search) -> pd.DataFrame:
    first = search.first
    rows: list[dict[str, Any]] = [{"verdict": "failed", "reason": first.error, "run": first.run}] if first.error else []
    kept: list[Gain] = []
    for row in filter(None, [*search.rows, search.proof]):
        outcome = row.outcome or Outcome()
        cells: dict[str, Any] = {"remedies": search.space.describe(row.move.setting), "verdict": row.verdict}
        if not (row.outcome or row is search.proof):  # a remedy that was never run has no value
            cells["remedies"] = str(row.move) if row.move.is_axis else row.move.name
        if outcome.gain and outcome.gain.low:
            whole = outcome.gain if row is search.proof else reduce(Gain.then, [*kept, outcome.gain])
            cells |= {"speedup": whole.times, "speedup_low": whole.low, "speedup_high": whole.high} | _costs(outcome)
            kept += [outcome.gain] if row.verdict == "kept" else []
        rows.append(cells | {"reason": row.reason, "run": outcome.run or None})
    return _table("tuning", rows)


def edits_table(search: Search, lines: Sequence[Line], study: Path) -> pd.DataFrame:
    """The shares multiply to the confirmed speed-up and the costs add up to the proof's. The search only parts them."""
    proof = confirmed(search)
    if not (proof and proof.gain):
        return _table("tuning_edits", [])
    kept = [(row, row.outcome) for row in search.rows if row.verdict == "kept" and row.outcome]
    power = math.log(proof.gain.times) / sum(math.log(outcome.gain.times) for _, outcome in kept if outcome.gain)
    edits: dict[tuple[Path | None, int, str], dict[str, Any]] = {}
    for (row, outcome), costs in zip(kept, _proved_costs(proof, [outcome for _, outcome in kept]), strict=True):
        assert outcome.gain and outcome.sight
        for place, line in enumerate(_lines_of(row, search, lines)):
            call = _ARGUMENTS.fullmatch(line.text)
            about = {"file": line.file and os.path.relpath(line.file, study), "line": line.line or None}
            edit = edits.setdefault((line.file, line.line, call[1] if call else line.text), about)
            edit.setdefault("parts", {})[line.remedy] = call[2] if call else line.text
            edit["remedies"] = " ".join(edit["parts"])
            edit["edit"] = f"{call[1]}{', '.join(edit['parts'].values())})" if call else line.text
            if not place:  # a remedy's further lines have no share of their own
                edit["speedup"] = edit.get("speedup", 1) * outcome.gain.times**power
                edit["saved_s"] = edit.get("saved_s", 0) + outcome.sight.step_s * (outcome.gain.times**power - 1)
                edit |= {name: edit.get(name, 0) + cost for name, cost in costs.items()}
    for edit in edits.values():
        if edit.get("added_start_s", 0) > _START_NOISE_S:
            edit["payback_steps"] = int(float(f"{edit['added_start_s'] / edit['saved_s']:.2g}"))
    return _table("tuning_edits", list(edits.values()))


def _proved_costs(proof: Outcome, trials: list[Outcome]) -> list[dict[str, float]]:
    """Each trial's own costs, moved so that they add up to the proof's. The larger a cost, the more it moves."""
    proved: list[dict[str, float]] = [{} for _ in trials]
    for name, whole in _costs(proof).items():
        seen = [_costs(trial).get(name, 0) for trial in trials]
        size = sum(map(abs, seen))
        for costs, own in zip(proved, seen, strict=True):
            costs[name] = own + (whole - sum(seen)) * (abs(own) / size if size else 1 / len(seen))
    return proved


def _lines_of(row: Row, search: Search, lines: Sequence[Line]) -> list[Line]:
    if row.move.is_axis:
        return [Line(row.move.name, None, 0, f"{search.space.describe(Setting(search.setting.point))}  # of the sweep")]
    return [line for name in (*row.move.along, row.move.name) for line in lines if line.remedy == name]


def edit_lines(edits: pd.DataFrame) -> list[str]:
    lines = []
    for edit in edits.astype(object).where(edits.notna(), None).to_dict("records"):
        costs = [f"{edit['speedup']:.2f}x"] if edit["speedup"] else []
        if edit["payback_steps"] is not None:
            costs.append(f"pays back its {number(edit['added_start_s'])} s after {edit['payback_steps']:,} steps")
        for name, memory in (("added_gpu_mb", "GPU"), ("added_host_mb", "host")):
            if abs(size := edit[name] or 0) >= 50:
                costs.append(f"{number(abs(size))} MB {'more' if size > 0 else 'less'} {memory} memory")
        place = f"{edit['file']}:{edit['line']}" if edit["file"] else "command"
        lines.append(f"{place}   {edit['edit']}     {', '.join(costs)}".rstrip())
    return lines


def answer(search: Search) -> str:
    proof, first, setting = search.proof, search.first, search.space.describe(search.setting)
    if first.error:
        cause = "The budget ran out before the unchanged program had started." if first.ran_out_of_time else ""
        return cause or f"The unchanged program failed, so nothing was tried. {first.error}"
    if proof is None:
        tried, advice = sum(bool(row.outcome) for row in search.rows), _advised(search)
        if advice:
            return f"No gain is confirmed. There is advice on {' and '.join(advice)}, for you to judge."
        if not tried:
            return f"Nothing was tried: {'the budget is too small' if _untried(search) else 'no remedy applies'}."
        return f"No gain: in {count(tried, 'trial')}, nothing that trains alike was surely {WORTH - 1:.0%} faster."
    outcome = proof.outcome
    if proof.verdict not in ("confirmed", "no_gain") or not (outcome and outcome.gain and outcome.sameness):
        return f"No gain is confirmed for {setting}. {proof.reason}"
    speed = remarks.times_as_fast(outcome.gain)
    if proof.verdict == "no_gain":
        small = "is too little to be worth an edit" if (outcome.gain.low or 0) > 1 else "may be chance"
        return f"No gain: in fresh runs {setting} was {speed}, which {small}."
    curve = "same training curve" if outcome.sameness.same else "training curve unchecked"
    return f"{speed}, {curve}. {_saving(outcome)}"


def cautions(search: Search) -> list[Notice]:
    notes = []
    if (proof := confirmed(search)) and proof.gain and proof.sameness:
        notes += remarks.on_training(proof.sameness) + remarks.on_gain(proof.gain, proof.unseen)
        if search.setting.remedies and not proof.resumed:
            notes.append(notice("resuming_unchecked"))
        if "fused_optimizer" in search.setting.remedies:
            notes.append(notice("fused_lost_on_resume"))
    if search.in_turn_because:
        notes.append(notice("whole_runs_in_turn", why=search.in_turn_because))
    if untried := _untried(search):
        notes.append(notice("budget_ran_out", untried=untried))
    return notes


def _advised(search: Search) -> list[str]:
    return list(dict.fromkeys(row.move.name for row in search.rows if row.verdict == "advice"))


def _untried(search: Search) -> list[str]:
    return list(dict.fromkeys(row.move.name for row in search.rows if row.reason in (OUT_OF_BUDGET, STILL_COMPILING)))


def _saving(proof: Outcome) -> str:
    assert proof.gain and proof.sight and proof.rival
    before_s, gpus = sum(before for before, _ in proof.gain.parts_s.values()), proof.rival.gpus
    saved_s = before_s * ((gpus or 1) - (proof.sight.gpus or 1) / proof.gain.times)
    amount = f"{number(abs(saved_s) / 3600)} GPU-hours" if gpus else duration(abs(saved_s))
    scope = f"in each {USUAL_EPOCHS} epochs" if proof.rival.epoch_steps else f"in each {USUAL_STEPS:,} steps"
    if proof.gain.has_length:
        scope = f"in a training of {duration(before_s)}"
    return f"{'Saves' if saved_s > 0 else 'Costs another'} {amount} {scope}."


def _costs(outcome: Outcome) -> dict[str, float]:
    own, rival = outcome.sight, outcome.rival
    assert own and rival
    costs = {"added_start_s": own.start_s - rival.start_s}
    if own.gpu_peak_mb and rival.gpu_peak_mb:
        costs["added_gpu_mb"] = own.gpu_peak_mb - rival.gpu_peak_mb
    if own.program.host_mb and rival.program.host_mb:
        costs["added_host_mb"] = own.program.host_mb - rival.program.host_mb
    return costs


def _table(name: str, rows: list[dict[str, Any]]) -> pd.DataFrame:
    kinds = {"number": "float64", "integer": "Int64", "text": "object"}
    declared = {key: kinds[column.type] for key, column in columns.of(name).items()}
    return pd.DataFrame(rows, columns=list(declared)).astype(declared).round(6)
