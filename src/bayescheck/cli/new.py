"""`bayescheck new`."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from bayescheck.cli import options
from bayescheck.cli.session import say, show, show_json
from bayescheck.errors import BadInput, Place, did_you_mean

if TYPE_CHECKING:
    from bayescheck.frontends.spec.syntax.document import Document


def new(
    name: Annotated[str | None, Argument(help="An example; leave it out to list them.")] = None,
    as_json: options.Json = False,
) -> None:
    """Copy an example spec, with its data, into this folder."""
    examples = {path.stem: path for path in sorted(_examples_folder().glob("*.yaml"))}
    if name is None:
        _list(examples, as_json)
        return
    spec = examples.get(name.removesuffix(".yaml"))
    if spec is None:
        hint = did_you_mean(name, examples, "`bayescheck new` lists them.")
        raise BadInput(f"there is no example called `{name}`.", hint=hint)
    files = list(dict.fromkeys([spec.name, *(table.file for table in _read(spec).tables.values())]))
    _copy_here([spec.parent / file for file in files])
    if as_json:
        show_json({"files": files})
    else:
        say(f"Wrote {' and '.join(files)}. Next: bayescheck check {spec.name}")


def _examples_folder() -> Path:
    """A wheel carries models/ inside the package; an editable install finds it in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parents[1] / "models"


def _read(spec: Path) -> "Document":
    from bayescheck.frontends.spec.syntax.reading import read_document

    return read_document(spec.read_text(encoding="utf-8"), spec.name)


def _list(examples: Mapping[str, Path], as_json: bool) -> None:
    from bayescheck.report.tables import TextTable

    titles = {name: _read(spec).about.get("title", "") for name, spec in examples.items()}
    if as_json:
        show_json({"examples": titles})
    else:
        show(TextTable(["example", "title"], list(titles.items()), left=(0, 1)))
        say("Copy one here with `bayescheck new NAME`.")


def _copy_here(sources: list[Path]) -> None:
    """Write all of the files or none, and never over one that is there."""
    written: list[Path] = []
    for source in sources:
        target = Path(source.name)
        try:
            with target.open("xb") as file:
                written.append(target)
                file.write(source.read_bytes())
        except OSError as error:
            for path in written:
                path.unlink()
            hint = "Move it, or work in another folder." if isinstance(error, FileExistsError) else ""
            raise BadInput(f"nothing was written: {error.strerror}.", Place(target.name), hint) from None
