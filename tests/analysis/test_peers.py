import json
import os
import shutil
import subprocess

import pytest

from tests.rig.made_traces import analysed
from tests.rig.peers import hta_python

pytestmark = pytest.mark.slow

HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True)
split = analysis.get_temporal_breakdown(visualize=False).merge(analysis.get_comm_comp_overlap(visualize=False))
print(split.to_json(orient="records"))
"""


def test_the_split_of_time_equals_that_of_real_hta(shared, tmp_path):
    shutil.copy(shared / "traces/kineto/a100-resnet-ddp-ncclmeta.pt.trace.json.gz", tmp_path)
    environment = os.environ | {"HTA_DISABLE_NS_ROUNDING": "1"}
    done = subprocess.run([hta_python(), "-c", HTA, tmp_path], env=environment, capture_output=True, check=True)
    (theirs,), ours = json.loads(done.stdout.splitlines()[-1]), analysed(tmp_path, window="gpu").metrics
    assert [ours["compute_pct"], ours["idle_pct"], ours["comm_overlap_pct"]] == pytest.approx(
        [theirs["compute_time_pctg"], theirs["idle_time_pctg"], theirs["comp_comm_overlap_pctg"]], abs=0.01
    )
