"""The parts of a PyTorch program that remedies change, and the lines of the user's code that made them."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from ... import cores, mutations, places
from ...edits import ABOVE, ARGUMENT, Edit
from ...hooks import Call, Hook
from ...origins import files_read, origin
from ...parts import Probe
from ...places import Place
from . import compat
from . import training_loop as loop
from .debugging import Aids
from .forward import Forward
from .loader import Loaders
from .loader_places import LoaderPlaces, Made
from .threads import Threads


class Note(NamedTuple):
    """What a remedy did, or would do."""

    obstacle: str = ""
    """Why it changes nothing, if so."""
    in_force: bool = False
    """The obstacle is that the program does this already."""
    edits: tuple[Edit, ...] = ()
    """Those that would make it permanent."""
    own: int | None = None
    """The program's own value of a number."""
    condition: str = ""
    """What must hold for it to be safe, where no short run can show that."""


NO_GPU, NO_MODEL = Note("the model is not on a GPU"), Note("no model that is trained was found")
NO_LOADER = Note("no DataLoader feeds the training")


def edit(place: Place, text: str, kind: str = ARGUMENT, found: Any = None) -> Note:
    file, line = place
    return Note(edits=(Edit(file and places.full_path(file), line, text, kind, found),))


def together(notes: Iterable[Note]) -> Note:
    return Note(edits=tuple({one[:3]: one for note in notes for one in note.edits}.values()))


class Loader:
    """A DataLoader, with what the program had set."""

    def __init__(self, loader: Any, made: Made, has_gradients: bool) -> None:
        self.own, self.now = dict(vars(loader)), vars(loader)
        self.made, self.has_gradients = made, has_gradients


class Entry:
    """Stands for one model's forward pass. A copy or a checkpoint of the model has the plain method again."""

    def __init__(self, model: Any, method: str) -> None:
        self.model, self._method = model, method
        self.__wrapped__ = self.function = getattr(model, method)
        self.wrapper: Callable[..., Any] | None = None
        self.called = False
        setattr(model, method, self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not self.called:  # setting it again would be a side effect in every compiled call
            self.called = True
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
        self.names: list[str] = []
        self.loop = places.NOWHERE
        """The statement that trains them, and above it their names."""
        self.at_loader: list[Callable[[Loader], None]] = []
        """Called before a loader is first read."""
        self.called_at: dict[int, Place] = {}
        """Where each model is called to be trained, by its id."""
        self._at_models: list[Callable[[], None]] = []
        self._entries: list[Entry] = []
        self._loaders: dict[int, Loader] = {}
        self._read: weakref.WeakSet[Any] = weakref.WeakSet()
        forward.at_models = self._take_models
        forward.at_training_call.append(self._note_call)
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
    def training_loaders(self) -> list[Loader]:
        return [self._loaders[dataset] for dataset in self._feed.datasets if dataset in self._loaders]

    @property
    def validation_loaders(self) -> list[Loader]:
        """Those that have been read so far, the one with the longest wait first."""
        waits = self._feed.validations_waits_s
        known = (dataset for dataset in waits if dataset in self._loaders and dataset not in self._feed.datasets)
        return [self._loaders[dataset] for dataset in sorted(known, key=lambda dataset: -waits[dataset])]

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
            self._entries = [Entry(model, name) for model in self.models if hasattr(model, name)]
        return self._entries

    def unused_entries(self) -> Note | None:
        is_unused = self._entries and not any(entry.called for entry in self._entries)
        return Note("the model is not trained through its forward method") if is_unused else None

    def above_loop(self, text: str) -> Note:
        return edit(self.loop, text, ABOVE)

    def by_trainer(self, lightning: str = "", transformers: str = "") -> Note | None:
        """The edit where a framework owns the line, and has an argument for it."""
        if self.trainer == "lightning" and lightning:
            return edit(self.probe.events.trainers_spots["trainer"][:2], f"Trainer(..., {lightning})")
        if self.trainer == "transformers" and transformers:
            return edit(self.probe.events.trainers_spots["trainer"][:2], f"TrainingArguments(..., {transformers})")
        return None

    def loader_edits(self, loaders: list[Loader], name: str, value: str) -> Note:
        def of(loader: Loader) -> Note:
            spot, text = loader.made.spot, f"DataLoader(..., {name}={value})"
            if loader.made.by_trainer:
                spot, text = (
                    self.probe.events.trainers_spots["trainer"],
                    f"TrainingArguments(..., dataloader_{name}={value})",
                )
            found = origin(self.probe, spot, "workers" if name == "num_workers" else name, loader.own[name])
            return edit(spot[:2], text, found=found)

        return together(map(of, loaders))

    def describe(self) -> dict[str, Any]:
        convolutions = (getattr(self.torch.nn, f"Conv{dimensions}d") for dimensions in (1, 2, 3))
        facts = {
            "on_gpu": self.on_gpu,
            "cores": cores.usable(),
            "files": sorted({*map(os.path.abspath, mutations.users_files()), *files_read(self.probe)}),
            # cuDNN's convolutions use TF32 unless they are told not to.
            "has_tf32": self.on_gpu and (self.allows_tf32 or self.has(*convolutions)),
        }
        if self.device.type == "cuda" and self.torch.cuda.is_initialized():
            free, whole = self.torch.cuda.mem_get_info(self.device)
            facts.update(gpu_free_mb=free / 2**20, gpu_taken_mb=(whole - free) / 2**20)
        return facts

    def _read_loader(self, call: Call) -> None:
        loader = call.args[0]
        made = None if loader in self._read else self._made.of(loader)
        if made and not self._feed.is_fetching:
            seen = Loader(loader, made, self.torch.is_grad_enabled())
            if seen.has_gradients or id(loader.dataset) not in self._feed.datasets:
                self._read.add(loader)
                self._loaders[id(loader.dataset)] = seen
                for change in self.at_loader:
                    change(seen)

    def _note_call(self, model: Any, arguments: Any) -> None:
        if id(model) not in self.called_at:
            self.called_at[id(model)] = places.caller()

    def _take_models(self, models: list[Any]) -> None:
        spread = self.torch.nn.parallel.DistributedDataParallel
        self.models = [model.module if isinstance(model, spread) else model for model in models]
        self.names = [f"<the {type(model).__name__}>" for model in self.models]
        self.probe.hooks.feature("places_to_edit").attempt(self._find_loop, models)
        for act in self._at_models:
            act()

    def _find_loop(self, outermost: list[Any]) -> None:
        # Lightning wraps a model in DDP out of the user's sight.
        self.loop, names = loop.find(self.models if self.trainer else outermost)
        self.names = [name or unknown for name, unknown in zip(names, self.names)]
