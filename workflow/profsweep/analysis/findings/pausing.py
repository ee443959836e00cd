"""What the rules for validations and for checkpoints share."""

from profsweep.analysis.findings.finding import Facts
from profsweep.analysis.outlook import Outlook
from profsweep.trace.readers.probe import Spot
from profsweep.wording import count, milliseconds

# Every training validates and saves a little.
NOTABLE_PCT = 10.0
_SETTINGS = {
    "lightning": {
        "validation": "the Trainer's val_check_interval or check_val_every_n_epoch",
        "checkpoint": "ModelCheckpoint's every_n_train_steps or every_n_epochs",
    },
    "transformers": {"validation": "eval_steps", "checkpoint": "save_steps"},
}


def how_often(outlook: Outlook, phase: str) -> str:
    part = outlook.parts[phase]
    steps = round(outlook.steps / part.count)
    return (
        f"{outlook.pct(phase):.0f}% of the training. Each takes {milliseconds(1000 * part.seconds / part.count)}, and "
        f"there is one in every {count(steps, 'step')}"
    )


def setting(facts: Facts, phase: str) -> str:
    """How a trainer is told how often, in brackets. Empty for a loop of the user's own."""
    name = _SETTINGS.get(facts.probe.facts.get("pausing_trainer", ""), {}).get(phase)
    return f" ({name})" if name else ""


def spots(facts: Facts, phase: str) -> list[Spot]:
    """Of the one that took longest, on whichever rank."""
    every = [pause for record in facts.analysis.records.values() for pause in record.pauses if pause[0] == phase]
    return max(every, key=lambda pause: pause[2])[1] if every else []
