"""What tests compare of warnings and notes. Their words are in notices.yaml, and may change."""


def ids(notices):
    return [one.id for one in notices]


def told(notices):
    """Each one's id and figures."""
    return [(one.id, one.figures) for one in notices]


def figures_of(notices, id):
    """Those of the only notice with this id."""
    found = [one.figures for one in notices if one.id == id]
    assert len(found) == 1, f"{id} is not exactly once among {ids(notices)}"
    return found[0]
