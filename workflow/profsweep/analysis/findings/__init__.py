"""What to fix in a run, ranked by the share of step time that each fix could save at most."""

from dataclasses import asdict, fields

import pandas as pd

from profsweep import listing
from profsweep.analysis.findings import rules
from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.analysis.result import Analysis
from profsweep.results.notices import Notice, notice
from profsweep.results.record import RunRecord


def find(analysis: Analysis, record: RunRecord | None = None) -> pd.DataFrame:
    """Ask every module of `rules`. A finding whose saving cannot be measured comes last."""
    facts = Facts(analysis, record)
    found = [
        asdict(facts.fitted(finding)) for module in listing.modules(rules.__name__) if (finding := module.check(facts))
    ]
    table = pd.DataFrame(found, columns=[column.name for column in fields(Finding)])
    saving = table["saving_pct"].astype(float).clip(0, 100)
    # Shown to one decimal, 55.554 must not become 55.55 and then 55.5, beside evidence that says 55.6.
    table["saving_pct"] = saving.round(2).mask((100 * saving).round() % 10 == 5, saving.round(6))
    return table.sort_values("saving_pct", ascending=False, kind="stable", ignore_index=True)


def doubts(findings: pd.DataFrame) -> list[Notice]:
    """Those that are about the measurement and not the program, as warnings."""
    evidence = findings["evidence"][findings["id"] == "warm_up"]
    return [notice("unfinished_warm_up", evidence=text[0].lower() + text[1:]) for text in evidence]
