import pytest

from profsweep.probe import cores


@pytest.mark.parametrize(
    ("line", "files"),
    [
        ("0::/slurm/job/step", {"slurm/cpu.max": "250000 100000", "slurm/job/step/cpu.max": "max 100000"}),
        ("4:cpu,cpuacct:/pod", {"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}),
    ],
)
def test_the_quota_is_the_tightest_of_the_cgroups_above(tmp_path, line, files):
    files = {"proc/self/cgroup": f"7:memory:/other\n{line}\n"} | {
        f"sys/fs/cgroup/{name}": text for name, text in files.items()
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    quota = cores.quota(str(tmp_path))
    (tmp_path / quota.folder / "cpu.stat").write_text("usage_usec 5\nnr_periods 40\nnr_throttled 30\n")

    assert (quota.cores, quota.periods()) == (2.5, (40, 30))


def test_without_cgroups_there_is_no_quota(tmp_path):
    assert cores.quota(str(tmp_path)) is None
