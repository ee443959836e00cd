"""How often a study names a winner, over 1,000 simulated studies. `-s` prints the shares."""

import pytest

from tests.analysis.study.test_ranking import (  # noqa: F401
    jobs,
    test_a_tenth_more_throughput_is_found_among_six_with_two_repeats,
    test_equal_settings_seldom_get_a_winner,
)


@pytest.fixture(scope="module")
def studies():
    return 1000


@pytest.fixture
def allowance():
    return 0
