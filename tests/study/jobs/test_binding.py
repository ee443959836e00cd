import pytest


@pytest.mark.parametrize(
    ("command", "is_bound"),
    [
        ("mpirun -np 2 python t.py", True),
        ("mpirun -np 2 --bind-to none python t.py", False),
        ("mpirun -np 2 python t.py\nenv: {OMPI_MCA_hwloc_base_binding_policy: none}", False),
        ("mpirun -np 24 python t.py -n 2 --fast", False),
        ("python t.py", False),
    ],
)
def test_ranks_that_open_mpi_confines_to_one_core_are_warned_of(planned, command, is_bound):
    (run,) = planned(f"command: {command}\nprofilers: none\nlauncher: mpi\nresources: {{gpus: 2}}").runs
    assert [warning.id for warning in run.record.warnings] == (["ranks_confined_to_one_core"] if is_bound else [])
