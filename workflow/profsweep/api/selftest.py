"""`selftest`: programs with known answers, run as a study."""

import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from profsweep.api.bundle import bundle
from profsweep.api.run import StrPath, as_list, run
from profsweep.doctor.selftest import answers, cases
from profsweep.doctor.selftest.cases import Case
from profsweep.engine import progress
from profsweep.errors import ProfsweepError
from profsweep.postprocess.run_tables import analyse_into
from profsweep.postprocess.supplements import ncu
from profsweep.results import analysed
from profsweep.results.files import read_record
from profsweep.results.layout import Results, latest, stored
from profsweep.results.outcome import judge as judge_capture
from profsweep.results.record import GOOD, RunRecord
from profsweep.results.tables import read_table, write_table
from profsweep.study.settings import config
from profsweep.trials.edition import Edition, Version
from profsweep.verify.verifying import VERDICT, Verifying

_CONFIG = "selftest.yaml"
_NO_START = "the first case did not start"
_COMPARING_MINUTES = 8
Folders = dict[tuple[str, str], Path]
"""By case and profiler."""


def selftest(
    out: StrPath = "selftest",
    *,
    slurm: bool = False,
    settings: Mapping[str, Any] | None = None,
    only: str | Sequence[str] = (),
    judge: StrPath | None = None,
    quiet: bool = False,
) -> pd.DataFrame:
    """Capture programs with known answers under each profiler that the job has, and check what profsweep says of them.

    The result has a row per check: `case`, `profiler`, `check`, `expected`, `measured` and `status` (ok, missed or
    skipped). Its `attrs` have the `gpu`, and the `archive` that was left in `out`. `settings` are keys of config.yaml,
    such as `site` and `setup`. `only` names cases, with wildcards. `judge` checks a folder that was captured elsewhere.
    """
    chosen = cases.named(as_list(only))
    for pattern in as_list(only):
        if not any(fnmatch(case.name, pattern) for case in chosen):
            raise ProfsweepError(f"No case is named {pattern}. There are {', '.join(c.name for c in cases.CASES)}.")
    folders = _found(Path(judge)) if judge else _capture(Path(out), chosen, slurm, dict(settings or {}), quiet)
    runs = {key: _load(folder) for key, folder in folders.items()}
    machine, rows = _machine(runs.get((chosen[0].name, "none"))), []
    for case, profiler in cases.captures(chosen):
        if (case.name, profiler) in runs:
            found = list(answers.check(case, profiler, runs[case.name, profiler], machine))
        else:
            reason = case.lacks(profiler, machine) if machine else _NO_START
            found = [answers.Answer("", "", reason or "it was not captured", "skipped")]
        rows += [(case.name, profiler, *answer) for answer in found]
    for case in (case for case in chosen if not case.profilers):
        reason = "it is only run in a study" if judge else case.lacks("", machine) if machine else _NO_START
        if reason:
            found = [answers.Answer("", "", reason, "skipped")]
        else:
            found = list(answers.of_comparison(case, _compare(Path(out), case, slurm, dict(settings or {}), quiet)))
        rows += [(case.name, "none", *answer) for answer in found]
    table = pd.DataFrame(rows, columns=["case", "profiler", *answers.Answer._fields])
    table.attrs = {"gpu": machine.get("gpu"), "archive": None}
    if not judge:
        write_table(Path(out, "results", "selftest.csv"), table)
        table.attrs["archive"] = bundle(out, Path(out, "selftest.tar.gz"))["archive"]
    return table


def _capture(out: Path, chosen: list[Case], slurm: bool, settings: dict[str, Any], quiet: bool) -> Folders:
    if any(out.glob("*")) and not (out / _CONFIG).exists():
        raise ProfsweepError(f"{out} holds other files. Name a new folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(cases.PROGRAM, out / "program.py")
    settings = _with_absolute_site(settings)

    def study(label: str, group: list[Case], profilers: list[str], machine: dict[str, Any]) -> Folders:
        points = [
            {key: getattr(case, key) for key in ("name", "skip", "record", "ranks", "apply")}
            | {"minutes": case.minutes(machine)}
            for case in group
        ]
        content = {
            "command": "python program.py {{ case.name }}",
            "sweep": {"case": points},
            "profilers": profilers,
            "apply": {name: f"{{{{ '{name}' in case.apply }}}}" for case in group for name in case.apply},
            "steps": {"skip": "{{ case.skip }}", "record": "{{ case.record }}"},
            "resources": {"tasks_per_node": "{{ case.ranks }}", "minutes": "{{ case.minutes }}"},
        }
        (out / _CONFIG).write_text(yaml.safe_dump(content, sort_keys=False))
        made = run(out / _CONFIG, settings=settings, slurm=slurm, rerun="*", label=label, quiet=quiet)
        rows = made.summary[made.summary["point"].str.startswith(f"{label}--")].to_dict("records")
        return {(row["param.case.name"], row["profiler"]): latest(Results(made.folder).run(row["run"])) for row in rows}

    if not quiet:
        progress.say("The cases too_much and bad_index fail on purpose.")
    folders = study("first", chosen[:1], ["none"], {})
    if machine := _machine(_load(folders[chosen[0].name, "none"])):
        tracers = [tracer for tracer in cases.TRACERS if not chosen[0].lacks(tracer, machine)]
        # Beside other cases on its node, it might not even start within its short time limit.
        alone = [case for case in chosen if case.name == "time_limit"]
        timed = [case for case in chosen[1:] if case not in alone]
        traced = [case for case in chosen if "ncu" not in case.profilers]
        rounds = ("timed", timed, ["none"]), ("traced", traced, tracers), ("measured", chosen, ["ncu", "torch"])
        for label, group, profilers in (*rounds, ("alone", alone, ["none"])):
            if able := [case for case in group if profilers[0] in case.profilers and not case.lacks("", machine)]:
                folders |= study(label, able, profilers, machine)
    return folders


def _compare(out: Path, case: Case, slurm: bool, settings: dict[str, Any], quiet: bool) -> dict[str, Any]:
    """The verdict on the program, against an edition with longer steps."""
    program = out.resolve() / "program.py"
    slower = Version(program.read_bytes().replace(b"COMPARED_MS = 20", b"COMPARED_MS = 30"))
    study = config.load(out, None, {"command": f"python program.py {case.name}", **_with_absolute_site(settings)})
    results = out.resolve() / "results" / case.name
    comparing = Verifying(study, results, _COMPARING_MINUTES, "the slower edition", Edition({program: slower}))
    comparing.carry_out(slurm, (lambda _line: None) if quiet else progress.say)
    return read_record(results / VERDICT)


def _with_absolute_site(settings: dict[str, Any]) -> dict[str, Any]:
    site = Path(str(settings.get("site", "")))
    return settings | {"site": str(site.absolute())} if site.is_file() else settings


def _found(folder: Path) -> Folders:
    every = {(case.name, one): folder / f"{case.name}_{one}" for case, one in cases.captures(cases.CASES)}
    if not (found := {key: path for key, path in every.items() if path.is_dir()}) or next(iter(every)) not in found:
        raise ProfsweepError(
            f"{folder} has no captures of the self-test: {next(iter(every.values())).name} is missing."
        )
    return found


def _load(folder: Path) -> answers.Run:
    """A run of a study, or a bare capture, which is analysed here."""
    if not (record := stored(folder)):
        outcome, (_, _, profiler) = judge_capture(folder, 0), folder.name.rpartition("_")
        record = RunRecord(folder.name, folder.name, profiler, status=outcome.status, error=outcome.error)
        try:
            if record.status in GOOD:
                analyse_into(folder, record, {})
        except ProfsweepError as error:
            record.analysis_error = str(error)
    log, account = folder / "job.log", folder / "capture.json"
    return answers.Run(
        record.status,
        record.analysis_error or record.error,
        log.read_text(errors="replace") if log.exists() else "",
        read_record(account)["seconds"] if account.exists() else 0,
        {} if record.analysis_error else analysed.last(folder).get("metrics", {}),
        {path.stem: read_table(path) for path in folder.glob("*.csv")},
        bool(ncu.elsewhere(folder)),
    )


def _machine(first: answers.Run | None) -> dict[str, Any]:
    return next(iter(cases.said(first.log if first else "", "machine")), {})
