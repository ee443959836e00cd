"""Tries the moves one by one, keeps what helps, and proves the winner. It does nothing but call `trials` and `say`.

The same outcomes lead to the same trials, so a search resumes by going through its stored outcomes again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from profsweep.trials.gain import WORTH, is_other_batch
from profsweep.tune.moves import Move, Row, Space, Standing, Verdict, moves
from profsweep.tune.settings import Outcome, Setting, Trials
from profsweep.wording import number

# Besides starting its programs, a trial takes about so many turns, and a proof so many.
_TRIAL_TURNS, _PROOF_TURNS, _TURN_S = 20, 50, 0.6
# Where whole runs alternate, each comparison starts its programs so often.
_STARTS_IN_TURN = 4
OUT_OF_BUDGET = "The budget leaves no time to try and prove it."
NO_TIME_TO_PROVE = "The budget ran out before the proof. A larger one goes on from here."
STILL_COMPILING = "It was still compiling when its time was up, so it is not judged."


@dataclass
class Search:
    trials: Trials
    space: Space
    budget_s: float
    say: Callable[[str], None] = lambda line: None

    spent_s: float = 0
    first: Outcome = field(default_factory=Outcome)
    """The look at the unchanged program."""
    rows: list[Row] = field(default_factory=list)
    setting: Setting = field(default_factory=Setting)
    """The best so far."""
    proof: Row | None = None
    in_turn_because: str = ""

    def carry_out(self) -> "Search":
        self.first = self._count(self.trials.look(self.budget_s))
        if not (unchanged := self.first.sight):
            return self
        self.say(f"The unchanged program takes {number(1000 * unchanged.step_s)} ms a step.")
        standing = Standing(self.space, unchanged, unchanged, rows=self.rows)
        # A trace says more than the timed run only of a GPU, or of collectives.
        is_worth_tracing = self.space.has_tracer and (unchanged.program.on_gpu or unchanged.ranks > 1)
        if is_worth_tracing and not self.in_turn_because and self._left_s > 3 * self._proof_s():
            standing.savings_pct = self._count(self.trials.profile(self._left_s / 4)).savings_pct
        while move := next((one for one in moves(standing) if self._may_try(one)), None):
            self._try(move, standing)
        self._list_untried(moves(standing))
        if self.setting != Setting():
            self.say(f"Proving {self.space.describe(self.setting)} with fresh runs.")
            self.proof = self._prove()
        return self

    # The budget

    def _count(self, outcome: Outcome) -> Outcome:
        self.spent_s += outcome.seconds
        self.in_turn_because = self.in_turn_because or outcome.in_turn_because
        return outcome

    @property
    def _left_s(self) -> float:
        return self.budget_s - self.spent_s

    def _comparison_s(self, starts: int, turns: int) -> float:
        assert self.first.sight
        if self.in_turn_because:
            return 2 * _STARTS_IN_TURN * self.first.seconds
        return starts * self.first.seconds + turns * max(_TURN_S, self.first.sight.step_s)

    def _proof_s(self) -> float:
        return self._comparison_s(2, _PROOF_TURNS)

    def _for_trials_s(self) -> float:
        """Until something is kept there is nothing to prove, and a gain is worth knowing of even without its proof."""
        return self._left_s if self.setting == Setting() else self._left_s - self._proof_s()

    def _may_try(self, move: Move) -> bool:
        is_affordable = self._for_trials_s() >= self._comparison_s(1, _TRIAL_TURNS) + move.start_s
        return is_affordable and not (move.obstacle or move.hazard)

    # Trials

    def _try(self, move: Move, standing: Standing) -> None:
        name = "sweep" if move.is_axis else str(move)
        outcome = self._count(self.trials.compare(name, self.setting, move.setting, self._for_trials_s()))
        self.rows.append(row := Row(move, *self._judge(move, outcome), outcome))
        self.say(f"{move}: {row.verdict.replace('_', ' ')}. {row.reason}")
        if row.verdict == "kept" and outcome.sight:
            self.trials.keep(move.setting, outcome)
            self.setting = standing.setting = move.setting
            standing.best = outcome.sight
            standing.unedited = standing.unedited if move.setting.remedies else outcome.sight
        elif outcome.rival:  # it has been seen for longer by now
            standing.best = outcome.rival

    def _judge(self, move: Move, outcome: Outcome) -> tuple[Verdict, str]:
        if fault := _fault(outcome):
            return fault
        gain, own, rival = outcome.gain, outcome.sight, outcome.rival
        if not (gain and gain.low and own and rival and outcome.sameness):
            return "not_applicable", STILL_COMPILING if outcome.was_compiling else OUT_OF_BUDGET
        if move.is_axis and not (own.samples and rival.samples):
            return "not_applicable", "The samples in a step are unknown: set samples_per_step."
        if not move.is_axis and is_other_batch(own.samples, rival.samples):
            return "changed_training", outcome.sameness.reason
        reason = (
            f"{gain.times:.2f} times as fast as {'unchanged' if self.setting == Setting() else 'the best before it'}"
        )
        if not gain.is_gain:
            doubt = "depends on what stays cached" if gain.awaits_cache else "is within noise"
            return "no_gain", f"{reason}." if gain.times < WORTH else f"{reason}, which {doubt}."
        if outcome.sameness.condition:
            return "advice", f"{reason}. {outcome.sameness.reason} It is safe only if {outcome.sameness.condition}."
        if move.condition:
            return "advice", f"{reason}. It is safe only if {move.condition}."
        if outcome.unwritten:
            return "advice", f"{reason}. No edit could be written and proved, since {outcome.unwritten}."
        return "kept", f"{reason}."

    def _list_untried(self, found: list[Move]) -> None:
        for move in found:
            if move.is_axis or move.name not in {row.move.name for row in self.rows if not row.move.is_axis}:
                self.rows.append(Row(move, *_why_untried(move)))

    def _prove(self) -> Row:
        """No turn of the search counts, since its winner was kept for being fast."""
        move = Move("", True, self.setting)
        is_affordable = self._left_s > 2 * self.first.seconds
        outcome = self._count(self.trials.prove(self.setting, self._left_s)) if is_affordable else Outcome()
        if fault := _fault(outcome):
            return Row(move, *fault, outcome)
        gain, sameness = outcome.gain, outcome.sameness
        if not (gain and sameness and gain.low) or (outcome.ran_out_of_time and not gain.is_gain):
            return Row(move, "not_applicable", NO_TIME_TO_PROVE)
        if sameness.condition:
            return Row(move, "advice", f"{sameness.reason} It is safe only if {sameness.condition}.", outcome)
        reason = "Fresh runs of the patched and the unchanged program, in turns."
        return Row(move, "confirmed" if gain.is_gain else "no_gain", reason, outcome)


def _fault(outcome: Outcome) -> tuple[Verdict, str] | None:
    own, rival, sameness = outcome.sight, outcome.rival, outcome.sameness
    if outcome.error:
        return "failed", outcome.error
    if own and rival and own.memory_mb and own.program.host_mb > own.memory_mb > rival.program.host_mb:
        return "failed", f"A rank needs {number(own.program.host_mb)} MB, more than `resources` gives it."
    if sameness and sameness.same is False:
        return "changed_training", sameness.reason
    return None


def _why_untried(move: Move) -> tuple[Verdict, str]:
    if move.obstacle:
        return "not_applicable", f"{move.obstacle[0].upper()}{move.obstacle[1:]}."
    if move.hazard and not move.hazard.is_worth_advice:
        return "not_applicable", move.hazard.what
    if move.hazard:
        promise = f"It might save {move.promise_pct:.0f}%, but is safe only if {move.hazard.condition}."
        return "advice", f"{move.hazard.what} {promise}"
    return "not_applicable", OUT_OF_BUDGET
