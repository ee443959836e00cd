"""Compiles the two preloaded libraries for each processor as the package is built, so that users need no compiler."""

import subprocess
import sys
from itertools import product
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

CAPTURE = Path(__file__).parent / "workflow/profsweep/capture"
LIBRARIES = {"libprofsweep": CAPTURE / "sandbox", "libwatch": CAPTURE / "watch"}
MACHINES = ("x86_64", "aarch64")
OLDEST_GLIBC = "2.17"  # that of CentOS 7
FLAGS = (
    *("-shared", "-fPIC", "-std=gnu11", "-O2", "-s", "-fvisibility=hidden"),
    # So that a read, which is passed on, costs hardly more than a jump.
    *("-fno-stack-protector", "-fomit-frame-pointer"),
    # The library's calls of its own functions must not go to another preloaded library, which would call back.
    "-Wl,-Bsymbolic",
    # The headers promise that paths are never NULL, but programs do pass NULL, and expect EFAULT.
    *("-fno-delete-null-pointer-checks", "-Wno-tautological-pointer-compare", "-Wno-pointer-bool-conversion"),
    *("-fno-builtin", "-U_FORTIFY_SOURCE", "-Wall", "-Werror", "-Wno-deprecated-declarations"),
)


def compile_libraries() -> None:
    for (name, folder), machine in product(LIBRARIES.items(), MACHINES):
        sources, target = sorted(folder.glob("preload/*.c")), f"--target={machine}-linux-gnu.{OLDEST_GLIBC}"
        library = folder / f"{name}-{machine}.so"
        subprocess.run([sys.executable, "-m", "ziglang", "cc", target, *FLAGS, *sources, "-o", library], check=True)


class CompileLibraries(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, list[str]]) -> None:
        compile_libraries()
        build_data["artifacts"].append("*.so")


if __name__ == "__main__":
    compile_libraries()
