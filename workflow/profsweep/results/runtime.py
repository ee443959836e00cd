"""The copy of the code that runs inside jobs, which a results folder keeps."""

import shutil

from profsweep import paths
from profsweep.results.files import replacing
from profsweep.results.layout import Results

_NOT_NEEDED = {"__pycache__", "preload"}


def install(results: Results) -> None:
    sources = [paths.PACKAGE / "__init__.py", *paths.PACKAGE.glob("capture/**/*"), *paths.PACKAGE.glob("probe/**/*")]
    names = [path.relative_to(paths.PACKAGE) for path in sources if path.is_file()]
    wanted = {results.runtime / name: paths.PACKAGE / name for name in names if not _NOT_NEEDED & set(name.parts)}
    for stale in set(results.runtime.glob("**/*.py")) - set(wanted):
        stale.unlink()
    # On a full disk Python leaves a cut .pyc, and from then on fails to import its module.
    for bytecode in list(results.runtime.glob("**/__pycache__")):
        shutil.rmtree(bytecode, ignore_errors=True)
    for target, source in wanted.items():
        if not (target.exists() and target.read_bytes() == source.read_bytes()):
            with replacing(target) as scratch:
                scratch.write_bytes(source.read_bytes())
