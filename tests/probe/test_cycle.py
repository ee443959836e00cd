import pytest

from profsweep.probe import cycle


def verdicts(updates):
    """Lower-case letters are optimizers and M is a marker. The answer has S for a step, R for a restart."""
    counter = cycle.Cycle()
    signs = {cycle.STEP: "S", cycle.RESTART: "R", cycle.IGNORE: "."}
    return "".join(signs[counter.update(cycle.MARKER if key == "M" else cycle.OPTIMIZER, key)] for key in updates)


@pytest.mark.parametrize(
    ("updates", "expected"),
    [
        ("aaaa", "SSSS"),
        ("dgdgdg", "SR.S.S"),
        ("dgdddgdddg", "SR...S...S"),
        ("abcabcabc", "SRR..S..S"),
        ("aaabbb", "SSSRSS"),
        ("aMaMaaM", "SR.S..S"),
        ("ab" + "a" * 15, "SR" + "." * 12 + "RSS"),
    ],
    ids=["one", "gan", "wgan", "three", "replaced", "marker wins", "retired"],
)
def test_a_step_ends_with_the_last_update_of_a_round(updates, expected):
    assert verdicts(updates) == expected


def test_an_optimizer_that_is_never_used_is_waited_for_only_a_while():
    counter = cycle.Cycle()
    counter.expect(verdicts)
    counter.update(cycle.OPTIMIZER, "a")

    assert [counter.is_known(steps) for steps in (1, 13)] == [False, True]
