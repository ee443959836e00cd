"""Tries the moves one by one, keeps what helps, and proves the winner. It does nothing but call `run` and `say`.

The same results lead to the same trials, so a search resumes by going through its stored results again.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from profsweep.tune import training
from profsweep.tune.moves import Move, Row, Space, Verdict, moves
from profsweep.tune.trials import WORTH, Result, Setting, Speedup, Trial
from profsweep.wording import number

# Pairs of runs in the proof: at least, as a rule, and for a small gain.
FEWEST_PAIRS, _PAIRS, _MOST_PAIRS = 2, 3, 5
# A machine's speed can drift by less than this between two trials.
_SURE = 1.25
_MOST_RECHECKS = 3
# Runs of one setting differ in length, since each is timed until its mean is known.
_SPARE = 1.1
# A trial hangs if it takes twice what is expected and this: a window may need that long to settle.
_SETTLING_S = 120
OUT_OF_BUDGET = "The budget leaves no time to try and prove it."


@dataclass
class Search:
    run: Callable[[Trial], Result]
    space: Space
    budget_s: float
    say: Callable[[str], None] = lambda line: None

    spent_s: float = 0
    setting: Setting = field(default_factory=Setting)
    """The best so far."""
    rows: list[Row] = field(default_factory=list)
    baseline: list[Result] = field(default_factory=list)
    best: list[Result] = field(default_factory=list)
    references: list[Result] = field(default_factory=list)
    """The training to hold trials against, and the same with other random numbers."""
    proof: Row | None = None

    def carry_out(self) -> "Search":
        self.baseline = self.best = [self._run(Trial("baseline", self.setting, self.budget_s))]
        self.references, savings = self.best[:], None
        if self.best[0].error:
            return self
        self.say(f"The unchanged program takes {number(self.best[0].steps.mean())} ms a step.")
        while True:
            savings = self._profile() if savings is None else savings
            found = moves(self.space, self.setting, self.best[0], savings, self.rows)
            if not (move := next((one for one in found if not one.obstacle and self._affords(one)), None)):
                break
            if len(self.references) < 2:
                self.references.append(varied := self._again("varied", self.setting, self.best[0], kind="varied"))
                self.best += [] if varied.error else [varied]
                continue
            self.rows.append(row := self._try(move))
            self.say(f"{move}: {row.verdict}. {row.reason}")
            if row.verdict == "kept":
                if row.results[0].has_other_batch(self.best[0]):
                    self.references = [row.results[0]]
                self.setting, self.best, savings = move.setting, list(row.results), None
        self._list_untried(found)
        if self.setting != Setting():
            self.proof = self._prove()
        return self

    def _run(self, trial: Trial) -> Result:
        result = self.run(trial)
        self.spent_s, result.point = self.spent_s + result.seconds, trial.setting.point
        return result

    def _again(self, name: str, setting: Setting, like: Result, **options: Any) -> Result:
        limit = min(2 * like.seconds + _SETTLING_S, max(self.budget_s - self.spent_s, like.seconds))
        return self._run(Trial(name, setting, limit, **options))

    def _free_s(self, winner_s: float) -> float:
        """What the proof of such a winner leaves of the budget."""
        pairs = FEWEST_PAIRS if self.setting == Setting() else _PAIRS
        return self.budget_s - self.spent_s - _SPARE * pairs * (self.baseline[0].seconds + winner_s)

    def _for_trials_s(self, winner_s: float) -> float:
        """Until something is kept there is nothing to prove, and a gain is worth knowing of even without its proof."""
        return self.budget_s - self.spent_s if self.setting == Setting() else self._free_s(winner_s)

    def _affords(self, move: Move) -> bool:
        expected = self.best[0].seconds + move.start_s
        return self._for_trials_s(expected) >= _SPARE * expected + (len(self.references) < 2) * self.best[0].seconds

    def _profile(self) -> dict[str, float]:
        """A trace says more than the timed run only of a GPU, or of collectives."""
        best = self.best[0]
        is_worth = self.space.has_tracer and (best.program.on_gpu or (best.metrics.get("ranks") or 1) > 1)
        if is_worth and self._free_s(best.seconds) > 4 * best.seconds:
            return self._again("profile", self.setting, best, kind="profile").savings_pct | best.savings_pct
        return best.savings_pct

    def _try(self, move: Move) -> Row:
        best, name = self.best[0], "sweep" if move.is_axis else str(move).replace("=", "-")
        limit = min(2 * best.seconds + _SETTLING_S + 10 * move.start_s, self._for_trials_s(best.seconds))
        results = [self._run(Trial(name, move.setting, limit, rival=None if move.is_axis else self.best[-1]))]
        rivals = self.best[-2:]
        note = None if move.is_axis else results[0].notes.get(move.name)
        if note and note.obstacle:
            return Row(move, "not_applicable", f"{note.obstacle[0].upper()}{note.obstacle[1:]}.", results)
        if move.is_axis and not results[0].error and not (results[0].samples and best.samples):
            return Row(move, "not_applicable", "The samples in a step are unknown: set samples_per_step.", results)
        # Before and after each fresh run of its rival, so that a drift of the machine favours neither.
        fresh: list[Result] = []
        while len(fresh) < _MOST_RECHECKS and self._is_open(rivals, results):
            if (again := self._again("again", self.setting, best)).error:
                break
            self.best, rivals = [*self.best, again], (fresh := [*fresh, again])
            results.append(self._again(name, move.setting, results[0]))
        gain = None if any(one.error for one in results) else Speedup.of(rivals, results, 0.9)
        if fault := self._fault(results):
            return Row(move, *fault, results, rivals, gain)
        assert gain
        is_provable = self.budget_s - self.spent_s >= FEWEST_PAIRS * (self.baseline[0].seconds + results[0].seconds)
        if gain.is_gain and not is_provable and self.setting != Setting():
            return Row(move, "not_applicable", OUT_OF_BUDGET, results, rivals, gain)
        rival = "unchanged" if self.setting == Setting() else "the best before it"
        reason = f"{gain.times:.2f} times as fast as {rival}"
        doubt = "" if gain.is_gain or gain.times < WORTH else ", which is within noise"
        return Row(move, "kept" if gain.is_gain else "no_gain", f"{reason}{doubt}.", results, rivals, gain)

    def _is_open(self, rivals: list[Result], results: list[Result]) -> bool:
        """Whether a trial looks faster but may not be, and there is time to look again."""
        if self._fault(results) or self._free_s(results[0].seconds) < _SPARE * (rivals[0].seconds + results[0].seconds):
            return False
        gain = Speedup.of(rivals, results, 0.9)
        return gain.times >= WORTH and (not gain.is_gain or (len(results) == 1 and gain.times < _SURE))

    def _fault(self, results: list[Result]) -> tuple[Verdict, str] | None:
        same, varied = self.references[0], self.references[-1]
        for one in results:
            if one.error:
                return "failed", one.error
            if one.program.host_mb > one.memory_mb > same.program.host_mb:
                return "failed", f"A rank needs {number(one.program.host_mb)} MB, more than `resources` gives it."
            if one.has_other_batch(same) or varied is same or varied.error:
                fault = training.fault_at_any_batch(one.training, same.training)
            else:
                fault = training.fault(one.training, same.training, varied.training, self.best[0].training)
            if fault:
                return "changed_training", fault
        return None

    def _list_untried(self, found: list[Move]) -> None:
        for move in found:
            if move.is_axis or move.name not in {row.move.name for row in self.rows if not row.move.is_axis}:
                reason = f"{move.obstacle[0].upper()}{move.obstacle[1:]}." if move.obstacle else OUT_OF_BUDGET
                self.rows.append(Row(move, "not_applicable", reason))

    def _prove(self) -> Row:
        """No run of the search counts, since it was kept for being fast. Nor does a run's speed end the proof."""
        move, sides = Move("", True, self.setting), (self.baseline[0], self.best[0])
        pairs = _PAIRS if Speedup.of(self.baseline, self.best).times >= _SURE else _MOST_PAIRS
        base: list[Result] = []
        tuned: list[Result] = []
        self.say(f"Proving {self.space.describe(self.setting)} with fresh runs.")
        while len(base) < pairs and self.budget_s - self.spent_s >= sum(side.seconds for side in sides):
            base.append(self._again("proof-baseline", Setting(), sides[0]))
            tuned.append(self._again("proof-tuned", self.setting, sides[1]))
            if fault := self._fault([one for one in base[-1:] if one.error] + tuned[-1:]):
                return Row(move, *fault, tuned, base)
        if len(base) < FEWEST_PAIRS:
            return Row(
                move,
                "not_applicable",
                "The budget ran out before the proof. A larger one goes on from here.",
                tuned,
                base,
            )
        gain = Speedup.of(base, tuned)
        row = Row(move, "confirmed", f"{len(base)} fresh runs, in turn with the unchanged program.", tuned, base, gain)
        return row if gain.is_gain else replace(row, verdict="no_gain")
