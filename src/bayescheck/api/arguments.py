"""What the public functions are given, checked once so that a slip gets a message and no traceback."""

from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import TYPE_CHECKING, Any

from bayescheck.api.importing import from_pymc, is_pymc_model, opened
from bayescheck.errors import BadInput
from bayescheck.model import Model
from bayescheck.results.posterior import Settings, fresh_seed

if TYPE_CHECKING:
    import pymc as pm

type ModelOrPath = Model | pm.Model | str | PathLike[str]
type Names = str | Iterable[str] | None


def as_model(model: ModelOrPath) -> Model:
    if isinstance(model, str | PathLike):
        return opened(model)
    if is_pymc_model(model):
        return from_pymc(model)
    return _of_kind(
        "model", model, Model, "a model from `load` or `parse`, a `pm.Model`, or the path of a spec"
    )


def _of_kind(name: str, given: Any, kind: type | UnionType, wanted: str) -> Any:
    if not isinstance(given, kind):
        raise BadInput(f"`{name}` must be {wanted}, not {type(given).__name__}.")
    return given


def as_path(name: str, given: str | PathLike[str]) -> Path:
    return Path(_of_kind(name, given, str | PathLike, "the name of a file"))


def as_text(name: str, given: str) -> str:
    return _of_kind(name, given, str, "one name")


def as_number(name: str, given: float) -> float:
    return _of_kind(name, given, Real, "a number")


def as_whole(name: str, given: float) -> int:
    """An integer, for which a whole float such as 1e4 will do."""
    if as_number(name, given) % 1:
        raise BadInput(f"`{name}` is {given}, but it must be a whole number.")
    return int(given)


def as_names(name: str, given: Names) -> list[str]:
    if given is None or isinstance(given, str):
        return [] if given is None else [given]
    return [as_text(name, item) for item in _of_kind(name, given, Iterable, "a name or a list of names")]


def as_mapping(name: str, given: Mapping[str, Any] | None) -> dict[str, Any]:
    return {} if given is None else dict(_of_kind(name, given, Mapping, "a dict by name"))


def as_settings(seed: int | None, **given: Any) -> Settings:
    """Settings from a caller's arguments, of which those that are None keep their defaults."""
    values = {name: value for name, value in given.items() if value is not None}
    for name in values.keys() & {"ess", "points"}:
        values[name] = as_whole(name, values[name])
    for name in values.keys() & {"interval", "jump", "start"}:
        as_number(name, values[name])
    return Settings(seed=fresh_seed() if seed is None else as_whole("seed", seed), **values)
