"""Repositories for tests."""

import subprocess


def git(folder, *arguments):
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    subprocess.run(["git", *author, *map(str, arguments)], cwd=folder, check=True, capture_output=True)


def commit(folder):
    for arguments in (["init"], ["add", "."], ["commit", "-m", "before"]):
        git(folder, *arguments)
