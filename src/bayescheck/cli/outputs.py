"""Write files so that nothing is lost: never over an input, and never half of one."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from bayescheck.errors import BadInput, Place


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that this run already uses."""
    sources, seen = [Path(source) for source in inputs if os.path.exists(source)], set()  # noqa: PTH110
    for path in filter(None, outputs):
        with _scratch_beside(path):
            if path.is_dir() or (path.exists() and not (path.is_file() and os.access(path, os.W_OK))):
                raise BadInput(
                    "this is not a file that can be written.", Place(str(path)), "Choose another name."
                )
            if path.resolve() in seen or (path.exists() and any(path.samefile(source) for source in sources)):
                raise BadInput(
                    "this run already reads or writes that file.", Place(str(path)), "Choose another name."
                )
        seen.add(path.resolve())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch path to write to, which takes the place of `path` in one step if all goes well."""
    with _scratch_beside(path) as folder:
        yield folder / path.name
        (folder / path.name).replace(path.resolve())


@contextmanager
def _scratch_beside(path: Path) -> Iterator[Path]:
    try:
        with TemporaryDirectory(dir=path.resolve().parent, prefix=".bayescheck-") as folder:
            yield Path(folder)
    except OSError as error:
        raise BadInput(f"cannot write this file: {error.strerror or error}.", Place(str(path))) from None
