"""Studies of programs/tunable.py. A fixed window, and remedies that the config turns off, keep their searches short."""

import json
import shutil

from tests.rig.captures import PROGRAMS
from tests.rig.studies import Study

OFF = ["persistent_workers", "threads", "fused_optimizer", "compile", "bf16"]


def study_of(folder, traits, more="", env=None, off=OFF, resources="cpus: 2", skip=8):
    config = f"""
        command: python tunable.py {traits}
        steps: {{skip: {skip}, record: 12}}
        env: {{OMP_NUM_THREADS: 1}}
        profilers: [none]
        resources: {{gpus: 0, mem_gb: 2, {resources}}}
        apply: {json.dumps(dict.fromkeys(off, False))}
        {more}
    """
    study = Study(folder / "study", config, env)
    shutil.copy(PROGRAMS / "tunable.py", study.folder)
    return study


def line_of(text):
    return next(at for at, line in enumerate((PROGRAMS / "tunable.py").read_text().splitlines(), 1) if text in line)


def starts(study):
    return {path.parent.name: json.loads(path.read_text())["started"] for path in study.results.glob("runs/*/run.json")}
