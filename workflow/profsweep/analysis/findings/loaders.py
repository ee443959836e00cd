"""What the rules for the training's loader and for validation's share."""

import math
from collections import Counter
from dataclasses import dataclass

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import Facts
from profsweep.trace.readers.probe import LoaderFacts, Spot
from profsweep.wording import count

# A line in a data set is named from this share of the loader's time.
_NOTABLE_LINE = 0.15
# From this share of its time on, a loader is said to compute, or to wait for storage.
_MOSTLY = 0.6


@dataclass(frozen=True)
class SlowLoader:
    facts: Facts
    loader: LoaderFacts
    phase: str

    @classmethod
    def of_training(cls, facts: Facts) -> "SlowLoader":
        workers = max(facts.analysis.setup.get("workers", 0), 0)
        return cls(facts, facts.probe.loader or LoaderFacts(Spot(), False, workers, None), "data")

    @property
    def may_repeat_samples(self) -> bool:
        """With more workers. A stream that has several is divided among them already."""
        return self.loader.kind == "stream" and self.loader.workers < 2

    def slow_lines(self) -> dict[Spot, float]:
        """With each one's share of the loader's time, the largest first."""
        loader = self.loader
        seconds = Counter(dict(loader.lines if loader.workers else self.facts.probe.loading_lines.get(self.phase, [])))
        whole = sum(seconds.values())
        return {spot: s / whole for spot, s in seconds.most_common() if spot.file and s >= _NOTABLE_LINE * whole}

    def computing(self) -> float:
        """The share of its time in which it had a core, or waited for one. NaN if that is unknown."""
        if not self.loader.fetching_s:
            return math.nan
        waiting = self.facts.figure("cpu_wait_pct") / 100
        with_core = max(1 - waiting, 0.05) if waiting > 0 else 1
        return min(self.loader.computing_s / self.loader.fetching_s / with_core, 1)

    def evidence(self) -> str:
        workers, computing = self.loader.workers, self.computing()
        text = f"The loader has {count(workers, 'worker') if workers else 'no workers'}."
        if computing >= _MOSTLY:
            text += " It mostly computes."
        elif 1 - computing >= _MOSTLY:
            text += " It mostly waits, probably for storage."
        if lines := self.slow_lines():
            spot, share = next(iter(lines.items()))
            text += f" {share:.0%} of its time is at {pointing.place(spot)}."
        return text

    def advice(self, also_set: list[str]) -> str:
        """`also_set` are the DataLoader's arguments that would help too."""
        loader, computing = self.loader, self.computing()
        computes, waits = computing >= _MOSTLY, 1 - computing >= _MOSTLY
        if loader.kind == "rows" and computes:
            return (
                "The data is in tensors already, and the loader takes it out row by row. Take whole batches: give it "
                "sampler=BatchSampler(sampler, size, drop_last=False) and batch_size=None."
            )
        if computes and loader.workers >= (cores := self.facts.probe.facts.get("cores", math.inf)):
            return (
                f"More workers would not help on {count(cores, 'core')}. Ask for more CPUs, or decode and transform "
                "ahead of time."
            )
        prefix = "dataloader_" if loader.by_trainer else ""
        own = "dataloader_num_workers" if loader.by_trainer else "the DataLoader's num_workers"
        if loader.spot.file:
            own += f" at {pointing.place(loader.spot)}"
        text = f"Load batches in the background: raise {pointing.setting(loader.origin, own)}"
        if loader.workers:
            text += f" from {loader.workers}"
        if not waits:
            text += ", with a CPU for each"
        if also_set:
            text += f", and set {' and '.join(prefix + name for name in also_set)}"
        if self.may_repeat_samples:
            text += (
                ". Its data set is a stream: first make sure that each worker takes only its own part, by "
                "get_worker_info(), or every sample will come once from each"
            )
        further = [] if waits else ["decode and transform ahead of time"]
        further += [] if computes else ["stage the data on node-local disk"]
        return f"{text}. If that does not help, {', or '.join(further)}."
