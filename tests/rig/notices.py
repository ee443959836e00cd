"""What tests compare of warnings and notes. Their words are in notices.yaml, and may change."""

# A stall or a slow spell of a busy machine rightly adds these.
_OF_NOISE = ("rare_stalls", "later_epochs_differ", "window_too_early", "unfinished_warm_up")


def ids(notices):
    return [one.id for one in notices]


def ids_without_noise(notices):
    """For a real run whose steps are all alike."""
    return [id for id in ids(notices) if id not in _OF_NOISE]


def told(notices):
    """Each one's id and figures."""
    return [(one.id, one.figures) for one in notices]


def figures_of(notices, id):
    """Those of the only notice with this id."""
    found = [one.figures for one in notices if one.id == id]
    assert len(found) == 1, f"{id} is not exactly once among {ids(notices)}"
    return found[0]
