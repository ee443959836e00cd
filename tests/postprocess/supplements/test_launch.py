import pytest

import profsweep
from profsweep.analysis.result import Analysis
from profsweep.postprocess.supplements import Context, launch


def script_for(folder, command, **settings):
    (folder / "config.yaml").write_text("profilers: none\n")
    return profsweep.plan(folder, command=command, settings=settings)["script"][0]


def warnings(folder, script):
    (folder / "job.sh").write_text(script)
    launch.add(analysis := Analysis(), [], Context(None, None, None, folder, {}))
    return " ".join(analysis.warnings)


@pytest.mark.parametrize(
    ("command", "is_bound"),
    [
        ("mpirun -np 2 python t.py", True),
        ("mpirun -np 2 --bind-to none python t.py", False),
        ("mpirun -np 24 python t.py -n 2 --fast", False),
        ("python t.py", False),
    ],
)
def test_ranks_that_open_mpi_confines_to_one_core_are_warned_of(tmp_path, command, is_bound):
    script = script_for(tmp_path, command, launcher="mpi", resources={"gpus": 2})
    assert ("one core" in warnings(tmp_path, script)) == is_bound


def test_the_first_release_confined_the_ranks_that_it_started(tmp_path):
    script = script_for(tmp_path, "python t.py", launcher="mpi", resources={"gpus": 2})
    as_then = "".join(line for line in script.splitlines(keepends=True) if "binding_policy" not in line)
    assert "one core" in warnings(tmp_path, as_then)


def test_a_launcher_that_the_first_release_ran_in_every_task_is_warned_of(tmp_path):
    script = script_for(tmp_path, "python t.py", resources={"gpus": 4})
    assert not warnings(tmp_path, script)
    assert "several times" in warnings(tmp_path, script.replace("python t.py", "torchrun --nproc_per_node=4 t.py"))
    assert not warnings(tmp_path, script.replace("python t.py", "python t.py --by torchrun --fast"))
