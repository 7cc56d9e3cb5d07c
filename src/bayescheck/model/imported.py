"""A model that was written in PyMC."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from bayescheck.errors import NotApplicable, listing
from bayescheck.graph import Dims
from bayescheck.model.model import Model, Origin


class Original(Origin, Protocol):
    @property
    def observed(self) -> list[str]: ...

    def to_yaml(self) -> str: ...

    def with_own_densities(self, model: Model) -> Model | None:
        """`model` for the PyMC engine, with the user's graph as each statement's density.

        None if it is no longer what was read, as with simulated data.
        """


@dataclass(frozen=True, eq=False, repr=False)
class Imported(Model):
    """A `Model` that was read from a `pm.Model`. Make one with `bayescheck.from_pymc`.

    Attributes
    ----------
    shared
        The opaque parts, by the name of the variable or Potential that has them. Every engine takes those
        from PyMC, so their agreement says nothing of them.
    left_out
        The Deterministics that could not be read, with the reasons.
    """

    origin: Original = field(repr=False)
    shared: Mapping[str, str] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    own_dims: Mapping[str, Dims] = field(default_factory=dict, repr=False)
    """Each variable's dims as PyMC names them. Within the model, axes of one length share a dim."""

    def to_yaml(self) -> str:
        """A spec for the same model, with its data. Names that a spec cannot hold are respelt.

        Raises
        ------
        NotApplicable
            If the model has an opaque part, or is past the limits of a spec.
        """
        if self.shared:
            raise NotApplicable(f"a spec cannot hold what is opaque: {self._parts}.")
        return self.origin.to_yaml()

    @property
    def opaque_observations(self) -> tuple[str, ...]:
        return tuple(v.name for v in self.potentials if v.name in self.origin.observed)

    @property
    def import_notes(self) -> tuple[str, ...]:
        shared = [f"Opaque, and so shared with PyMC by every engine: {self._parts}."] * bool(self.shared)
        return (*shared, *(f"`{name}` is left out, since {why}." for name, why in self.left_out.items()))

    @property
    def notes(self) -> tuple[str, ...]:
        return (*self.import_notes, *super().notes)

    @property
    def _parts(self) -> str:
        return listing(f"`{name}` ({part})" for name, part in self.shared.items())

    def __repr__(self) -> str:
        return "\n  ".join([super().__repr__(), *self.import_notes])


def with_own_densities(model: Model) -> Model | None:
    """What the PyMC engine takes in place of the prepared model, if that was written in PyMC."""
    return model.origin.with_own_densities(model) if isinstance(model, Imported) else None
