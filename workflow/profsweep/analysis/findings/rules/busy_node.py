"""Something outside the program slows it: other jobs, a quota, or a GPU that is too hot."""

from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.analysis.findings.rules import too_many_threads
from profsweep.wording import count

# The system's own daemons, and our supervisor, take a few percent of a small job's cores.
NOTABLE_PCT = 10.0
_ID = "busy_node"


def check(facts: Facts) -> Finding | None:
    lost, waiting = facts.figure("neighbours_pct"), facts.figure("cpu_wait_pct")
    if lost >= NOTABLE_PCT:
        return Finding(
            _ID,
            lost,
            f"For {lost:.0f}% of the time, the program was ready to run while other jobs had its cores.",
            "Profile again on cores of your own: in a Slurm job, with --exclusive if the cluster shares cores.",
            "A busy node",
        )
    throttled = facts.figure("cpu_throttled_pct")
    if throttled >= NOTABLE_PCT and waiting >= NOTABLE_PCT and not too_many_threads.check(facts):
        return Finding(
            _ID,
            waiting,
            f"The job used up its cgroup's quota of processor time in {throttled:.0f}% of the periods, and waited "
            f"for a core for {waiting:.0f}% of the time.",
            "Ask for more CPUs, or raise the container's CPU limit.",
            "Held to a CPU quota",
        )
    if (others := facts.figure("gpu_other_processes")) > 0:
        return Finding(
            _ID,
            None,
            f"A GPU of this job also had {count(int(others), 'task')} of other jobs, which take turns with it.",
            "Profile again on a GPU of your own. nvidia-smi lists who else is on it.",
            "A shared GPU",
        )
    if (slowed := facts.figure("gpu_throttled_pct")) >= NOTABLE_PCT:
        return Finding(
            _ID,
            None,
            f"Heat or a power fault lowered a GPU's clocks for {slowed:.0f}% of the time.",
            "Run on another node, and tell the cluster's admins. samples.csv has each GPU's temperature.",
            "A throttled GPU",
        )
    return None
