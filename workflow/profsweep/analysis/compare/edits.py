"""What an edit of the program did to each setting."""

from profsweep.analysis.compare.setting import compare_setting
from profsweep.analysis.study.change import CONFIDENCE
from profsweep.analysis.study.model import Point, Study
from profsweep.wording import listed, milliseconds


def before_and_after(before: Study, after: Study) -> list[str]:
    lines = []
    for setting in dict.fromkeys(point.setting for point in before.points):
        old, new = ([p for p in study.points if p.setting == setting and p.timed] for study in (before, after))
        if files := _edited(old, new):
            found = compare_setting("", old, new, None, CONFIDENCE)
            lines.append(
                f"{new[0].name(after.axes)}: {milliseconds(found.base_ms)} a step before the edit of {listed(files)}, "
                f"{milliseconds(found.new_ms)} after ({found.change_pct:+.1f}%, {found.verdict})."
            )
    return lines


def _edited(old: list[Point], new: list[Point]) -> list[str]:
    later = {run.record.run: run.record for point in new for run in point.timed}
    earlier = [run.record for point in old for run in point.timed if run.record.run in later]
    return list(dict.fromkeys(name for record in earlier for name in record.edited_before(later[record.run])))
