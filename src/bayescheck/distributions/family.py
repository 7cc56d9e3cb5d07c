"""What a family of distributions declares."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np

from bayescheck.distributions import intervals
from bayescheck.distributions.constraints import Condition, Domain, Support
from bayescheck.graph import Array, Expression, Operand, Smoothness
from bayescheck.graph.declarations import Op
from bayescheck.graph.ops.elementwise import declare_op

type Parameters = Mapping[str, Operand]
type Formula = Callable[..., Any]
type Side = Literal["log_cdf", "log_sf"]
"""A tail: log P(X <= x), or log P(X > x)."""

_SCIPY_METHODS = {"log_cdf": "logcdf", "log_sf": "logsf", "quantile": "ppf", "moments": "stats"}


@dataclass(frozen=True, eq=False, repr=False)
class Family:
    """A family of distributions, with PyMC's names for it and for its parameters.

    Each formula takes the canonical parameters, those of the first of `forms`, and then the dim if there are
    `vector_parameters`. `support` and `logp` work on expressions and arrays alike; the others take arrays.
    """

    name: str
    domains: Mapping[str, Domain]
    """Every parameter of every form, in PyMC's positional order."""
    positional: int
    """How many parameters may be given without their keyword."""
    forms: Mapping[tuple[str, ...], Callable[..., Parameters]]
    """Each set of parameters that is accepted, and its conversion to the canonical ones."""
    support: Callable[..., Support]
    logp: Formula
    """The normalised log density, for valid parameters and a value within the support."""
    draw: Formula | None
    """`draw(rng, shape, *parameters)`, with any event axes last; None for an improper prior."""
    defaults: Mapping[str, float] = field(default_factory=dict)
    rules: Callable[..., list[Condition]] = lambda **parameters: []
    """Conditions that tie parameters together."""
    vector_parameters: frozenset[str] = frozenset()
    """The parameters that lie along a dim of the distribution's own."""
    matrix_parameters: frozenset[str] = frozenset()
    """Those that lie along that dim and a twin of it."""
    event_rank: int = 0
    """How many of the last dims on the left one draw lies along."""

    # The distribution of one number. What is left out here is taken from SciPy.
    in_scipy: Callable[..., tuple[str, dict[str, Any]]] | None = None
    """The name in `scipy.stats`, and the arguments there."""
    log_cdf: Formula | None = None
    log_sf: Formula | None = None
    """log P(X > x), with its digits kept far out in the tail."""
    quantile: Formula | None = None
    tail_quantile: Formula | None = None
    """`(log_area, from_right, *parameters)`: the value with that much probability beyond it."""
    moments: Formula | None = None
    """The mean and the variance: NaN where one does not exist."""
    mode: Formula | None = None

    # Traits. Each default claims nothing, so an engine that reads it takes the general route.
    symbolic_tails: bool = False
    """Whether `log_cdf` and `log_sf` take expressions too, and so have exact gradients."""
    precise_logp: Formula | None = None
    """A costlier `logp` that keeps its digits at counts and shapes such as 1e12."""
    summed_terms: Formula | None = None
    """How many terms `log_cdf` adds up for each value, if it has no closed form."""
    cell_marginal: Formula | None = None
    """The distribution of one cell as a member of another family, with that family's parameters."""
    rescaled: Callable[..., tuple[Array, ...] | None] | None = None
    """`(offset, scale, *parameters)`: those of `offset + scale * X`, if it stays in the family."""
    written: Callable[..., str] | None = None
    """Its name with the parameters filled in, if not simply in their order."""
    frame: Callable[..., tuple[Operand, Operand]] | None = None
    """Roughly its centre and its spread on the unconstrained scale."""
    normal_after: Callable[[Operand], Operand] | None = None
    """The function of its value that is Normal(mu, sigma)."""
    tail_indices: Callable[..., Mapping[float, Operand]] | None = None
    """For 0, 1 and the infinities: k, where the chance of coming within a distance d falls as d ** k."""
    grows_with: Callable[..., Sequence[Expression]] | None = None
    """The quantities whose missing mean or sd it lacks as well."""
    light_tailed: bool = False
    """Whether it has every moment, whatever its parameters."""
    rigid: bool = False
    """Whether, as a continuous prior or a discrete likelihood, it has no location or spread to give way."""
    binary: bool = False
    """Whether its values may be written as yes and no."""
    out_of_n: bool = False
    """Whether it counts among `n` trials."""
    without_replacement: bool = False
    """Whether it samples a population, which is impossible data if smaller than the sample."""

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _named, (self.name,)

    @property
    def canonical(self) -> tuple[str, ...]:
        return next(iter(self.forms))

    @property
    def has_cdf(self) -> bool:
        return self.in_scipy is not None or self.log_cdf is not None

    def form_for(self, given: Iterable[str]) -> tuple[str, ...] | None:
        """The first form that the given parameters fill, with the help of defaults."""
        names = set(given)
        return next((form for form in self.forms if names <= set(form) <= names | set(self.defaults)), None)

    def formula(self, name: str) -> Formula:
        """The declared formula of this name, or else SciPy's."""
        return getattr(self, name) or partial(self.through_scipy, name)

    def through_scipy(self, name: str, *operands: Array) -> Any:
        from scipy import stats  # It takes longer to import than a small model takes to solve.

        assert self.in_scipy is not None
        cut, operands = len(operands) - len(self.canonical), np.broadcast_arrays(*operands)
        theirs, keywords = self.in_scipy(*operands[cut:])
        frozen = getattr(stats, theirs)
        if name == "tail_quantile":
            area = np.exp(operands[0])
            return np.where(operands[1], frozen.isf(area, **keywords), frozen.ppf(area, **keywords))
        return getattr(frozen, _SCIPY_METHODS.get(name, name))(*operands[:cut], **keywords)

    def log_tail(self, side: Side, x: Expression, *parameters: Expression) -> Expression:
        formula = self.formula(side) if self.symbolic_tails else _LOG_TAILS[self.name, side]
        return formula(x, *parameters)

    @property
    def log_mass(self) -> Op:
        """`(lower, upper, *parameters)`: the log probability of an interval, both ends included."""
        return _LOG_MASSES[self.name]


FAMILIES: dict[str, Family] = {}
"""The families that a model may use."""
_DECLARED: dict[str, Family] = {}
_LOG_MASSES: dict[str, Op] = {}
_LOG_TAILS: dict[tuple[str, str], Op] = {}


def declare(name: str, *, in_language: bool = True, **facts: Any) -> Family:
    """Declare a `Family`. Those that only describe results are not `in_language`."""
    family = _DECLARED[name] = Family(name, **facts)
    if in_language:
        FAMILIES[name] = family

    _LOG_MASSES[name] = declare_op(
        partial(intervals.log_mass, family), Smoothness.SMOOTH, name=f"log mass under {name}"
    )
    for side, words in (("log_cdf", "up to"), ("log_sf", "above")):

        def log_tail(*operands: Array, side: str = side) -> Array:
            return family.formula(side)(*operands)

        title = f"log mass {words} a value under {name}"
        _LOG_TAILS[name, side] = declare_op(log_tail, Smoothness.SMOOTH, name=title)
    return family


def _named(name: str) -> Family:
    return _DECLARED[name]
