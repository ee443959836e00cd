"""What the rules for validations and for checkpoints share."""

from profsweep.analysis.findings.finding import Facts
from profsweep.analysis.outlook import Outlook
from profsweep.trace.readers.probe import Spot
from profsweep.wording import count, milliseconds

# Every training validates and saves a little.
NOTABLE_PCT = 10.0


def how_often(outlook: Outlook, phase: str) -> str:
    part = outlook.parts[phase]
    steps = round(outlook.steps / part.count)
    return (
        f"{outlook.pct(phase):.0f}% of the training: {milliseconds(1000 * part.seconds / part.count)} for every "
        f"{count(steps, 'step')}, which take {milliseconds(1000 * outlook.parts['steps'].seconds / part.count)}"
    )


def spots(facts: Facts, phase: str) -> list[Spot]:
    """Of the one that took longest, on whichever rank."""
    every = [pause for record in facts.analysis.records.values() for pause in record.pauses if pause[0] == phase]
    return max(every, key=lambda pause: pause[2])[1] if every else []
