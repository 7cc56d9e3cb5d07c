"""Hold each statement that was read against the original's own graph, cell by cell, at dispersed points.

Otherwise a fault in the reading would reach all four engines at once, and they would agree.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bayescheck.frontends.pymc.interpreter import (
    Interpreter,
    Tensor,
    Unreadable,
    name_of,
    operands,
    parents_first,
    raise_if_ours,
)
from bayescheck.frontends.pymc.points import dispersed, is_reached, our_values
from bayescheck.frontends.pymc.source import Point
from bayescheck.frontends.pymc.statements import Claim, Failure, Statements
from bayescheck.graph import Array, Expression, barrier, expand, flattened
from bayescheck.model import Model
from bayescheck.numeric.batches import BatchedProgram
from bayescheck.numeric.densities import Term as Density
from bayescheck.numeric.rewriting.simplify import Simplifier

_ROUNDS = 4
"""More points are tried, up to this many rounds, while some term has had a density of zero at all of them."""
_TOLERANCES = {"float64": 1e-7, "float32": 1e-4}
_SATURATED_AT = {"Sigmoid": 15, "Exp": 15, "Softplus": 15, "Tanh": 7, "Erf": 3.5, "Erfc": 3.5}
"""Past these, PyTensor's plain graph loses the digits of a probability's complement, which we keep."""
_ROUNDING = 1e-14
_CONFIRMED = 3


class _Seen(NamedTuple):
    """PyMC's side of a claim at one point."""

    value: Array
    is_saturated: bool = False
    noise: float = 0.0
    """The size of its rounding error."""
    least_complement: float = 0.0
    """The log of the least probability that it finds as 1 less another, as for a truncation's mass."""


@dataclass
class _Trial:
    """A claim, and how it has fared."""

    claim: Claim
    ours: list[Expression]
    nodes: list[Tensor]
    """All that its side in PyMC computes."""
    is_probability: bool
    is_confirmed: Array | bool = False
    """For each cell, whether the two sides have been the same finite number."""
    is_excused: Array | bool = False
    was_compared: bool = False
    fault: Exception | None = None
    seen: list[_Seen | None] = field(default_factory=list)

    def look(self, trace: Interpreter) -> _Seen:
        value = np.asarray(trace(self.claim.theirs), float).ravel()
        is_saturated, noise, least = False, 0.0, 0.0
        for tensor in self.nodes:
            name = name_of(tensor.owner.op) if tensor.owner else ""
            if name in _SATURATED_AT:
                is_saturated |= bool((np.abs(trace(tensor.owner.inputs[0])) > _SATURATED_AT[name]).any())
            elif name == "GammaLn":
                sizes = np.abs(trace(tensor))
                noise += _ROUNDING * float(sizes[np.isfinite(sizes)].max(initial=0))
            elif name == "Log1mexp":
                least = np.fmin.reduce(trace(tensor), axis=None, initial=least)
        return _Seen(value, is_saturated, noise, least)

    def compare(self, parts: list[Array], seen: _Seen) -> None:
        theirs, is_saturated, noise, least_complement = seen
        kinds = {x.dtype for x in self.nodes if hasattr(x, "dtype") and x.owner} | {"float64"}
        tolerance, ours = max(_TOLERANCES.get(kind, 0) for kind in kinds), parts[0]
        if self.claim.is_density:
            ours, theirs, faintest = _by_cell(
                [np.nan_to_num(x, nan=-np.inf, neginf=-np.inf) for x in parts], theirs
            )
            faintest = np.minimum(faintest, least_complement) if is_saturated else faintest
            allowed = tolerance * (1 + np.abs(theirs)) + noise
            # One invalid parameter makes all of PyMC's cells impossible.
            is_same = np.full(ours.shape, np.isneginf(ours).any() and np.isneginf(theirs).any())
            is_same &= np.isneginf(ours) | np.isneginf(theirs)
            lost = _ROUNDING * np.exp(-faintest) * (is_saturated or self.is_probability)
            lost_in_any = np.isneginf(theirs).all() and np.max(lost, initial=0) > 0.01
            is_excused = (np.abs(ours - theirs) < lost) | (lost > 0.01) | (faintest < -1e12) | lost_in_any
        else:
            allowed = tolerance * (np.abs(theirs) + 0.01 * np.nanmedian(np.abs(theirs)) + 1e-5) + noise
            is_same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
            is_excused = np.full(ours.shape, is_saturated)
        is_close = np.isfinite(theirs) & (np.abs(ours - theirs) <= allowed)
        self.is_confirmed, self.was_compared = self.is_confirmed | is_close, True
        self.is_excused = self.is_excused | (is_excused & ~is_close & ~is_same)
        if (is_off := ~(is_close | is_same | is_excused)).any() and self.fault is None:
            what, at = "log density" if self.claim.is_density else "value", is_off.argmax()
            self.fault = Unreadable(
                f"our reading gave the {what} {ours[at]:.9g} where PyMC has {theirs[at]:.9g}"
            )

    @property
    def is_unproved(self) -> bool:
        return not self.was_compared or bool(np.any(self.is_excused & ~np.asarray(self.is_confirmed)))


def _by_cell(parts: list[Array], theirs: Array) -> tuple[Array, Array, Array]:
    """Both log densities by cell, or failing that in total; and the least probability that went into each."""
    theirs, (first, *others) = np.nan_to_num(theirs, nan=-np.inf, neginf=-np.inf), parts
    rest = sum(part.sum() for part in others)
    if first.size == theirs.size and rest in (0, -np.inf):
        return first + rest, theirs, np.where(np.isfinite(first), first, theirs)
    cells = np.concatenate([*parts, theirs])
    return (
        np.array([first.sum() + rest]),
        np.array([theirs.sum()]),
        cells[np.isfinite(cells)].min(initial=0)[None],
    )


@dataclass(frozen=True)
class Proof:
    failures: list[Failure]
    impossible: list[Claim]
    """The claims of which both sides were zero at every point."""
    points: dict[str, Array]
    """Our variables at the points that the priors allow."""
    nearest: list[Point]
    """The first few of those points, in PyMC's terms."""


@np.errstate(all="ignore")
def prove(reading: Statements, model: Model) -> Proof:
    rng, simplify, names = np.random.default_rng(0), Simplifier(), tuple(reading.values)
    trials = [_trial(claim, model, simplify) for claim in reading.claims]
    programs = [BatchedProgram(trial.ours) for trial in trials]
    kept: list[tuple[Point, dict[str, Array]]] = []
    for _ in range(_ROUNDS):
        points = list(dispersed(reading, model, rng))
        states = [our_values(reading, point, names) for point in points]
        values = {name: np.concatenate([state[name] for state in states], -1) for name in names}
        kept += [(point, state) for point, state in zip(points, states, strict=True) if _look(trials, point)]
        for trial, program in zip(trials, programs, strict=True):
            _judge(trial, program, values, model)
        if any(trial.fault for trial in trials) or all(np.all(trial.is_confirmed) for trial in trials):
            break
    for trial in trials:
        if trial.is_unproved and not any(other.fault for other in trials):
            trial.fault = Unreadable("no point was found at which our reading could be held against PyMC's")
    allowed = [state for _, state in kept] or states
    return Proof(
        [Failure(trial.claim.term, trial.fault) for trial in trials if trial.fault],
        [trial.claim for trial in trials if not np.any(trial.is_confirmed)],
        {name: np.concatenate([state[name] for state in allowed], -1) for name in names},
        [point for point, _ in kept[:_CONFIRMED]],
    )


def _trial(claim: Claim, model: Model, simplify: Simplifier) -> _Trial:
    nodes: dict[Tensor, None] = {}
    for tensor in parents_first(claim.theirs, nodes, operands):
        nodes[tensor] = None
    if not claim.is_density:
        (name,) = claim.names
        value = model.random[name].node if name in model.random else model.derived[name].expression
        return _Trial(claim, [simplify(value)], list(nodes), False)
    variables = [model.random[name] for name in claim.names]
    ours = [expand(simplify(term.expression), term.dims) for term in map(Density.of, variables)]
    lines = [line for line in model.requirements if line.place == claim.term.place]
    ours += [barrier(line.condition) for line in lines]
    is_probability = any(variable.discrete or variable.distribution.inner for variable in variables)
    return _Trial(claim, ours, list(nodes), is_probability)


def _look(trials: list[_Trial], point: Point) -> bool:
    """Add PyMC's side at one point to each trial, and say whether the priors allow that point.

    Where a variable has left its support, only its own density means anything.
    """
    trace, outside = Interpreter(point), set[Tensor]()
    for trial in sorted(trials, key=lambda trial: not trial.claim.is_prior):
        claim, seen = trial.claim, None
        if outside.isdisjoint(trial.nodes):
            try:
                seen = trial.look(trace)
            except Exception as error:  # Such as an index out of range, which PyMC could not sample.
                raise_if_ours(error)
        if claim.is_prior and seen is not None and not is_reached(claim.term, point):
            seen = _Seen(np.full(seen.value.shape, -np.inf))
        if claim.is_prior and (seen is None or not np.isfinite(seen.value).all()):
            outside.add(claim.term.value)
        trial.seen.append(seen)
    return not outside


def _judge(trial: _Trial, program: BatchedProgram, values: dict[str, Array], model: Model) -> None:
    seen, trial.seen = trial.seen, []
    if not (usable := [at for at, theirs in enumerate(seen) if theirs is not None]):
        return
    values = {name: x[..., usable] for name, x in values.items()}
    try:
        results = [
            flattened(x, own.dims) for x, own in zip(program(values, len(usable)), trial.ours, strict=True)
        ]
    except Exception as error:  # A user's op may raise anything.
        raise_if_ours(error)
        trial.fault = error
        return
    for column, theirs in enumerate(filter(None, seen)):
        parts = [result[:, min(column, result.shape[1] - 1)] for result in results]
        # Our densities take a variable's range on trust, as its transform keeps it there.
        for node in (
            model.random[name].node for name in trial.claim.names if name in values and trial.claim.is_prior
        ):
            x = values[node.name][..., column]
            parts.append(np.where((x < node.span[0]) | (x > node.span[1]), -np.inf, 0).ravel())
        trial.compare(parts, theirs)
