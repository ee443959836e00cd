"""The files in which a revision differs from the working tree. Only git's plumbing is used, which writes nothing."""

import os
import subprocess
from pathlib import Path

from profsweep.errors import ProfsweepError
from profsweep.trials.edition import Version
from profsweep.wording import megabytes

_MOST_FILES, _MOST_MB = 5000, 1024
_ABSENT, _LINK, _SUBMODULE = 0, 0o120000, 0o160000


def differences(folder: Path, against: str) -> dict[Path, Version | None]:
    """Each as the revision has it. A file that git does not track is not among them, and so serves both sides."""
    root = _git(folder, "rev-parse", "--show-toplevel", cause=f"{folder} is in no git repository")
    top = Path(os.fsdecode(root.removesuffix(b"\n")))
    unknown = f"git does not know a revision `{against}`"
    commit = (
        _git(top, "rev-parse", "--verify", "--end-of-options", f"{against}^{{commit}}", cause=unknown).decode().strip()
    )
    fields = _git(top, "diff-index", "--raw", "-z", "--no-renames", "--ignore-submodules=untracked", commit).split(
        b"\0"
    )
    found: dict[Path, Version | None] = {}
    size_mb = 0.0
    for about, name in zip(fields[:-1:2], fields[1::2], strict=True):
        then, now = (int(mode, 8) for mode in about.lstrip(b":").split()[:2])
        path = top / os.fsdecode(name)
        if _SUBMODULE in (then, now):
            raise ProfsweepError(f"The submodule {path} differs from {against}, and `verify` compares only files.")
        version = None if then == _ABSENT else _version(top, commit, os.fsdecode(name), then)
        if version != _as_it_is(path):  # git also lists a file whose time alone has changed
            found[path] = version
            size_mb += len(version.content) / 2**20 if version else 0
        if len(found) > _MOST_FILES or size_mb > _MOST_MB:
            limit = f"{_MOST_FILES:,} files or {megabytes(_MOST_MB)}"
            raise ProfsweepError(
                f"The working tree differs from {against} in more than {limit}. Name a nearer revision."
            )
    return found


def _version(top: Path, commit: str, name: str, mode: int) -> Version:
    if mode == _LINK:
        return Version(_git(top, "cat-file", "blob", f"{commit}:{name}"), is_link=True)
    return Version(_git(top, "cat-file", "--filters", f"{commit}:{name}"), mode & 0o777)


def _as_it_is(path: Path) -> Version | None:
    if path.is_symlink():
        return Version(os.fsencode(os.readlink(path)), is_link=True)
    return Version(path.read_bytes(), 0o755 if path.stat().st_mode & 0o100 else 0o644) if path.is_file() else None


def _git(folder: Path, *arguments: str, cause: str = "git has failed") -> bytes:
    try:
        done = subprocess.run(["git", "--no-optional-locks", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError as error:
        raise ProfsweepError("`verify` needs git, which is not on PATH.") from error
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise ProfsweepError(f"`verify` compares with a revision of git, but {cause} ({said}).")
    return done.stdout
