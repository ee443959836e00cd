"""A strict stand-in for `apptainer exec`, which needs privileges that test machines may lack.

An image is a folder with a bin/. As in a real container, PATH and OF_THE_IMAGE are its own, and other variables pass.
Nothing is isolated, so instead it refuses a working folder or an absolute argument that no --bind would make visible.
"""

import argparse
import json
import os
import sys
from pathlib import Path


def install(folder, name="apptainer"):
    """Puts the program in folder/bin, and returns an image whose python3 has no profsweep."""
    image = folder / "image.sif"
    for place in (folder, image):
        (place / "bin").mkdir(parents=True, exist_ok=True)
    (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {sys.executable} -I {__file__} "$@"\n')
    (folder / "bin" / name).chmod(0o755)
    (image / "bin/python3").symlink_to(Path(sys.executable).resolve())
    return image


def calls(image):
    return [json.loads(line) for line in (image / "calls.jsonl").read_text().splitlines()]


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("verb", choices=["exec"])
    parser.add_argument("--nv", action="store_true")
    parser.add_argument("--rocm", action="store_true")
    parser.add_argument("-B", "--bind", action="append", default=[])
    parser.add_argument("image", type=Path)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    if not (args.image / "bin").is_dir():
        sys.exit(f"FATAL: could not open image {args.image}")
    binds = [entry.partition(":")[0] for option in args.bind for entry in option.split(",")]
    for source in binds:
        if not os.path.exists(source):
            sys.exit(f"FATAL: mount source {source} doesn't exist")
    for word in [os.getcwd(), *args.command]:
        if word.startswith("/") and not any(Path(word).is_relative_to(source) for source in binds):
            sys.exit(f"FATAL: {word} is not visible in the container")
    with (args.image / "calls.jsonl").open("a") as log:
        log.write(json.dumps({"nv": args.nv, "rocm": args.rocm, "binds": binds, "command": args.command}) + "\n")
    inside = {"PATH": f"{args.image.absolute()}/bin:/usr/bin:/bin", "APPTAINER_CONTAINER": str(args.image)}
    inside["OF_THE_IMAGE"] = "the image's"
    try:
        os.execvpe(args.command[0], args.command, os.environ | inside)
    except FileNotFoundError:
        sys.exit(f'FATAL: "{args.command[0]}": executable file not found in $PATH')


if __name__ == "__main__":
    main()
