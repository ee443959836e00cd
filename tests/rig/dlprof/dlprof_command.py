"""`dlprof`, as strict as its help text allows, over the real nsys.

Where DLProf's behaviour is unknown this does the less helpful thing: it gives the command to a shell without quoting
it, aggregates nothing after a failure of nsys, and hides the program's exit status. Its iterations and wall clock
come from the recording, and its other figures are made up. STAND_IN_FAULT may be `hang` or `crash`.
"""

import argparse
import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import reports


def listed(choices):
    def parse(text):
        if not set(text.split(",")) <= set(choices):
            raise ValueError(text)
        return text.split(",")

    return parse


class Once(argparse.Action):
    def __call__(self, parser, namespace, value, option=None):
        if vars(namespace).get(f"{self.dest}!"):
            parser.error(f"{option} is given twice")
        vars(namespace).update({self.dest: value, f"{self.dest}!": True})


def parse():
    parser = argparse.ArgumentParser(prog="dlprof", allow_abbrev=False)
    parser.register("action", None, Once)
    add, switch = parser.add_argument, {"choices": ["true", "false"], "default": "false"}
    add("-V", "--version", action="version", version="NVIDIA (R) Deep Learning Profiler\nRelease v1.8.0")
    add("-m", "--mode", choices=["simple", "pytorch", "tensorflow1", "tensorflow2"], default="pytorch")
    add("--reports", type=listed(["all", *reports.texts()]), default=[])
    add("--formats", type=listed(["csv", "json"]))
    add("--key_node", "--key_op", default="")
    for flags in (["--iter_start"], ["-y", "--delay"], ["-d", "--duration"]):
        add(*flags, type=int, default=0)
    add("--iter_stop", type=int)
    add("--nsys_opts", default="-t cuda,nvtx -s none")
    add("--nsys_base_name", default="nsys_profile")
    add("--output_path", type=Path, default=Path())
    add("--profile_name", default="dlprof")
    add("-f", "--force", **switch)
    add("--dump_model_data", **switch)
    add("-v", "--verbosity", choices=["quiet", "minimal", "normal", "detailed", "diagnostic"])
    add("--domains")
    add("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    traced = re.search(r"(?:-t |--trace[= ])(\S+)", args.nsys_opts)
    if not args.command or not traced or not {"cuda", "nvtx"} <= set(traced[1].split(",")):
        parser.error("a command is needed, and --nsys_opts must include the default")
    return args


def record(args, export):
    if export.exists() and args.force != "true":
        sys.exit(f"[DLProf] {export} exists. Use --force=true")
    window = f"--delay={args.delay} --duration={args.duration}" if args.duration else f"--delay={args.delay}"
    output = shlex.quote(str(export.with_suffix("")))
    line = (
        f"nsys profile {args.nsys_opts} {window} -f {args.force} --export=sqlite -o {output} {' '.join(args.command)}"
    )
    if subprocess.run(line, shell=True).returncode not in (0, 143):
        sys.exit("[DLProf] Error Occurred: the system call failed")


def aggregate(args, export):
    database = sqlite3.connect(export)
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    query = "SELECT text, end FROM NVTX_EVENTS WHERE end > start ORDER BY end"
    ranges = database.execute(query).fetchall() if "NVTX_EVENTS" in tables else []
    cuts = [end for text, end in ranges if args.key_node and (text or "").partition(": ")[2] == args.key_node]
    edges = [0, *cuts, ranges[-1][1] + 1 if ranges else 1]
    first, last = args.iter_start, len(cuts) if args.iter_stop is None else args.iter_stop
    if not first <= last <= len(cuts):
        sys.exit("[DLProf] Error Occurred: there is no such iteration")
    chosen = list(reports.texts()) if "all" in args.reports else args.reports
    figures = {"wall_ns": edges[last + 1] - edges[first], "first": first, "last": last, "total": len(cuts) + 1}
    reports.write(args.output_path, *chosen, name=args.profile_name, **figures)
    sqlite3.connect(args.output_path / "dlprof_dldb.sqlite").execute("CREATE TABLE view_performance_summary (a)")
    if not cuts:
        print(
            f"Problem detected:\n  Unable to split profile into training iterations: key op {args.key_node} not found"
        )


if __name__ == "__main__":
    arguments = parse()
    with open(os.environ["STAND_IN_CALLS"], "a") as calls:
        calls.write(json.dumps({"argv": sys.argv[1:], "probed": hasattr(sys, "profsweep_step")}) + "\n")
    arguments.output_path.mkdir(parents=True, exist_ok=True)
    exported = arguments.output_path / f"{arguments.nsys_base_name}.sqlite"
    record(arguments, exported)
    if os.environ.get("STAND_IN_FAULT") == "hang":
        time.sleep(3600)
    if os.environ.get("STAND_IN_FAULT") == "crash":
        sys.exit(7)
    aggregate(arguments, exported)
