"""Tells a library's file from the user's by its path alone, which may be another machine's."""

from __future__ import annotations

import re
import sys

# Packages that a training calls, or is started or driven by. Their time goes to the line that called them. Any other
# may be the training itself, installed.
KNOWN = frozenset(
    """
    torch torchvision torchaudio torchtext torchdata torchmetrics torchrec torchao torch_geometric functorch triton
    lightning pytorch_lightning lightning_fabric lightning_utilities ignite composer fastai mmengine
    transformers accelerate diffusers peft trl tokenizers safetensors timm einops kornia albumentations
    deepspeed fairscale apex horovod flash_attn xformers bitsandbytes transformer_engine
    jax jaxlib flax optax tensorflow keras tf_keras poptorch popart nvidia_dlprof_pytorch_nvtx
    numpy scipy pandas sklearn PIL cv2 h5py zarr xarray dask pyarrow webdataset
    hydra omegaconf click typer fire absl gin jsonargparse submitit ray optuna joblib
    wandb mlflow tensorboard tensorboardX tqdm rich IPython ipykernel tornado traitlets profsweep
    """.split()  # noqa: SIM905
)
GENERATED = re.compile(r"/c[a-z2-7]{51}\.py$")
"""What torch.compile writes."""
_INSTALLED = ("/site-packages/", "/dist-packages/")


def installed_package(path: str) -> str:
    """Empty for a file that is not installed."""
    return _within_packages(path).partition("/")[0]


def is_library(path: str) -> bool:
    """PyTorch's traces name a file from its entry of sys.path, as `torch/_tensor.py` or `threading.py`."""
    path = path.replace("\\", "/")
    if not path.endswith(".py") or "profsweep/probe/" in path or GENERATED.search(path):
        return True
    if package := installed_package(path):
        return package in KNOWN
    first = path.partition("/")[0].partition(".")[0]
    return "/lib/python3" in path or "/Lib/" in path or first in KNOWN or first in sys.stdlib_module_names


def shown(path: str) -> str:
    """From the study's folder, or from that of the installed packages."""
    return _within_packages(path.replace("\\", "/")) or (path[2:] if path.startswith("./") else path)


def _within_packages(path: str) -> str:
    return next((path.rpartition(folder)[2] for folder in _INSTALLED if folder in path), "")
