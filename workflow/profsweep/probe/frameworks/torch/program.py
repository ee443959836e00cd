"""The parts of a PyTorch program that remedies change, and the lines of the user's code that made them."""

from __future__ import annotations

import multiprocessing
import os
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from ... import places
from ...hooks import Call, Hook, Hooks
from ...parts import Probe
from ...places import Place
from . import compat
from . import training_loop as loop
from .debugging import Aids
from .forward import Forward
from .loader import Loaders
from .loader_places import LoaderPlaces
from .threads import Threads


class Note(NamedTuple):
    """What a remedy did, or would do."""

    obstacle: str = ""
    """Why it changes nothing, if so."""
    in_force: bool = False
    """The obstacle is that the program does this already."""
    edits: tuple[tuple[str, int, str], ...] = ()
    """The file, line and text of each edit that would make it permanent."""
    own: int | None = None
    """The program's own value of a number."""


NO_GPU, NO_MODEL = Note("the model is not on a GPU"), Note("no model that is trained was found")
NO_LOADER = Note("no DataLoader feeds the training")


def edit(place: Place, text: str) -> Note:
    return Note(edits=((*place, text),))


def together(notes: Iterable[Note]) -> Note:
    return Note(edits=tuple(dict.fromkeys(one for note in notes for one in note.edits)))


class Loader:
    """A DataLoader, with what the program had set."""

    def __init__(self, loader: Any, place: Place, by_trainer: bool) -> None:
        self.own, self.now = dict(vars(loader)), vars(loader)
        self.place, self.by_trainer = place, by_trainer


class Entry:
    """Stands for one model's forward pass. A copy or a checkpoint of the model has the plain method again."""

    def __init__(self, model: Any, method: str, name: loop.Variable, hooks: Hooks) -> None:
        self.model, self._method, self.name, self._hooks = model, method, name, hooks
        self.__wrapped__ = self.function = getattr(model, method)
        self.wrapper: Callable[..., Any] | None = None
        self.called, self.place = False, places.NOWHERE
        setattr(model, method, self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self.called:
            self.called = True
            if not self._hooks.is_compiling():
                self.place = places.caller()
        return self.wrapper(self.function, *args, **kwargs) if self.wrapper else self.function(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self.model, self._method)


class Program:
    def __init__(
        self,
        probe: Probe,
        torch: Any,
        forward: Forward,
        feed: Loaders,
        made: LoaderPlaces,
        aids: Aids,
        threads: Threads,
    ) -> None:
        self.probe, self.torch, self._feed, self._made = probe, torch, feed, made
        self.aids, self.threads = aids, threads
        self.models: list[Any] = []
        """Those that are trained, from the end of the first step."""
        self.names: list[loop.Variable] = []
        self.loop = places.NOWHERE
        """The statement that trains them, and above it their names."""
        self.at_loader: list[Callable[[Loader], None]] = []
        """Called before a loader is first read with gradients on, which validation does not."""
        self._at_models: list[Callable[[], None]] = []
        self._entries: list[Entry] = []
        self._loaders: dict[int, Loader] = {}
        self._read: weakref.WeakSet[Any] = weakref.WeakSet()
        forward.at_models = self._take_models
        self.feature = probe.hooks.feature("remedies")
        """That of the hooks which all remedies need."""
        self.feature.install(Hook("torch:utils.data.DataLoader.__iter__", self._read_loader))
        made.feature.when_lost.append(self.feature.lose)

    @property
    def trainer(self) -> str:
        """The framework that runs the loop, if any."""
        return self.probe.events.epoch_owner

    @property
    def device(self) -> Any:
        weights = (weight for model in self.models for weight in model.parameters() if weight.requires_grad)
        return next((weight.device for weight in weights), self.probe.events.device or self.torch.device("cpu"))

    @property
    def on_gpu(self) -> bool:
        return bool(self.device.type != "cpu")

    @property
    def predates_ampere(self) -> bool:
        is_nvidia = self.device.type == "cuda" and not self.torch.version.hip
        return bool(is_nvidia and self.torch.cuda.get_device_capability(self.device)[0] < 8)

    @property
    def allows_tf32(self) -> bool:
        """Recent versions have two settings, and reading the older one raises once the newer has been used."""
        newer = compat.FP32_PRECISION.get() if compat.FP32_PRECISION.is_expected else ""
        return bool(newer == "tf32" or self.torch.get_float32_matmul_precision() != "highest")

    @property
    def loader(self) -> Loader | None:
        """The first that feeds the training."""
        return next(iter(self._feeding()), None)

    def has(self, *kinds: type) -> bool:
        return any(isinstance(module, kinds) for model in self.models for module in model.modules())

    def after_first_step(self, action: Callable[[], Note | None], then: Callable[[], Note]) -> Callable[[], Note]:
        """Only now has the program made all its own settings. Its note is the action's, or else that of `then`."""
        notes: list[Note | None] = [Note("the program made no whole step")]

        def act() -> None:
            try:
                notes[0] = action()
            except Exception as error:
                notes[0] = Note(f"it met {type(error).__name__}: {error}")

        self._at_models.append(act)
        return lambda: notes[0] or then()

    def entries(self) -> list[Entry]:
        name = "training_step" if self.trainer == "lightning" else "forward"
        if not self._entries:
            named = [pair for pair in zip(self.models, self.names) if hasattr(pair[0], name)]
            self._entries = [Entry(model, name, its, self.probe.hooks) for model, its in named]
        return self._entries

    def entry_edits(self, of_entry: Callable[[Entry], Note], of_trainer: Note | None) -> Note:
        called = [entry for entry in self._entries if entry.called]
        if self._entries and not called:
            return Note("the model is not trained through its forward method")
        return of_trainer or together(map(of_entry, called))

    def above_loop(self, text: str) -> Note:
        return edit(self.loop, f"{text}  # above this line")

    def by_trainer(self, lightning: str = "", transformers: str = "") -> Note | None:
        """The edit where a framework owns the line, and has an argument for it."""
        if self.trainer == "lightning" and lightning:
            return edit(self.probe.events.trainers_spots["trainer"][:2], f"Trainer(..., {lightning})")
        if self.trainer == "transformers" and transformers:
            return edit(self.probe.events.trainers_spots["trainer"][:2], f"TrainingArguments(..., {transformers})")
        return None

    def loader_edit(self, argument: str) -> Note:
        of_trainer = self.by_trainer(transformers=f"dataloader_{argument}")
        return together(
            (one.by_trainer and of_trainer) or edit(one.place, f"DataLoader(..., {argument})")
            for one in self._feeding()
        )

    def describe(self) -> dict[str, Any]:
        workers = [_memory_mb(child.pid or 0) for child in multiprocessing.active_children()]
        return {
            "on_gpu": self.on_gpu,
            "cores": len(os.sched_getaffinity(0)),
            "host_mb": _memory_mb(os.getpid()) + sum(workers),
            "worker_mb": max(workers, default=0),
        }

    def _feeding(self) -> list[Loader]:
        return [self._loaders[dataset] for dataset in self._feed.datasets if dataset in self._loaders]

    def _read_loader(self, call: Call) -> None:
        loader = call.args[0]
        made = None if loader in self._read else self._made.of(loader)
        if made and self.torch.is_grad_enabled() and not self._feed.is_fetching:
            self._read.add(loader)
            seen = self._loaders[id(loader.dataset)] = Loader(loader, made.spot[:2], made.by_trainer)
            for change in self.at_loader:
                change(seen)

    def _take_models(self, models: list[Any]) -> None:
        spread = self.torch.nn.parallel.DistributedDataParallel
        self.models = [model.module if isinstance(model, spread) else model for model in models]
        self.names = [loop.Variable(f"<the {type(model).__name__}>") for model in self.models]
        self.probe.hooks.feature("places_to_edit").attempt(self._find_loop, models)
        for act in self._at_models:
            act()

    def _find_loop(self, outermost: list[Any]) -> None:
        # Lightning wraps a model in DDP out of the user's sight.
        self.loop, names = loop.find(self.models if self.trainer else outermost)
        self.names = [name or unknown for name, unknown in zip(names, self.names)]


def _memory_mb(pid: int) -> float:
    """With its share of the pages that forked workers have in common. 0 if that is unknown."""
    with suppress(OSError), open(f"/proc/{pid}/smaps_rollup") as lines:
        return sum(int(line.split()[1]) / 1024 for line in lines if line.startswith("Pss:"))
    return 0
