"""What a distribution declares."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayescheck.expressions import Array, Operand

type Parameters = Mapping[str, Operand]
type Rule = tuple[Operand, str]
"""A condition that valid parameters meet, and what it demands in words."""


@dataclass(frozen=True)
class Domain:
    """The values that one parameter may take."""

    description: str
    conditions: Callable[[Operand], list[Operand]]


REAL = Domain("a finite number", lambda x: [])
POSITIVE = Domain("positive", lambda x: [x > 0])
NON_NEGATIVE = Domain("zero or more", lambda x: [x >= 0])
PROBABILITY = Domain("between 0 and 1", lambda x: [x >= 0, x <= 1])
INTEGER = Domain("a whole number", lambda x: [np.equal(x, np.floor(x))])
COUNT = Domain("a whole number, zero or more", lambda x: [x >= 0, *INTEGER.conditions(x)])


@dataclass(frozen=True, eq=False)
class Family:
    """A distribution, with PyMC's names for it and for its parameters.

    The callables take the canonical parameters, those of the first of `forms`, by keyword. They work on
    arrays and on expressions alike, except that a family with an event dim takes it as `dim` and needs
    expressions (`draw` takes arrays, with the event axis last).
    """

    name: str
    domains: Mapping[str, Domain]
    """Every parameter of every form, in PyMC's positional order."""
    positional: int
    """How many may be given without their keyword."""
    forms: Mapping[tuple[str, ...], Callable[..., Parameters]]
    """Each set of parameters that is accepted, and its conversion to the canonical ones."""
    support: Callable[..., tuple[Operand, Operand]]
    """The least and the greatest value."""
    log_kernel: Callable[..., Operand]
    """The normalised log density, for valid parameters and a value within the support."""
    draw: Callable[..., Array] | None
    """`draw(rng, shape, **parameters)`; None for an improper prior."""
    in_scipy: Callable[..., tuple[str, dict[str, Any]]] | None = None
    """The name in `scipy.stats` and the arguments there, for tail areas and quantiles."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    rules: Callable[..., list[Rule]] = lambda **parameters: []
    """Conditions that tie parameters together."""
    discrete: bool = False
    vector_parameters: frozenset[str] = frozenset()
    """The parameters that lie along the event dim."""
    vector_valued: bool = False

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @property
    def is_proper(self) -> bool:
        return self.draw is not None

    def form_for(self, given: Iterable[str]) -> tuple[str, ...] | None:
        """The first form that the given parameters fill, with the help of defaults."""
        names = set(given)
        return next((form for form in self.forms if names <= set(form) <= names | set(self.defaults)), None)


FAMILIES: dict[str, Family] = {}


def declare(family: Family) -> Family:
    FAMILIES[family.name] = family
    return family


def _named(name: str) -> Family:
    return FAMILIES[name]


def real_line(**parameters: Operand) -> tuple[float, float]:
    return -math.inf, math.inf


def half_line(**parameters: Operand) -> tuple[float, float]:
    return 0, math.inf


def unit_interval(**parameters: Operand) -> tuple[float, float]:
    return 0, 1
