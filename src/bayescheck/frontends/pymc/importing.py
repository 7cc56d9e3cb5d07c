"""Read a model, and take each term that fails its proof in a plainer way, until none does."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import mock

import numpy as np
import pymc as pm
from pymc.model.fgraph import clone_model
from pytensor.graph import Variable

from bayescheck.errors import BadInput, BayescheckError, ImpossibleData, NotApplicable, did_you_mean, quoted
from bayescheck.frontends.pymc.interpreter import name_of, raise_if_ours
from bayescheck.frontends.pymc.proof import Proof, prove
from bayescheck.frontends.pymc.source import Source, Term
from bayescheck.frontends.pymc.spec import as_spec
from bayescheck.frontends.pymc.statements import Failure, Statements, Way
from bayescheck.graph import (
    Along,
    Array,
    Constant,
    Expression,
    apply,
    cell_count,
    expand,
    substitute,
    variables_in,
    where,
)
from bayescheck.model import Model
from bayescheck.model.imported import Imported
from bayescheck.model.preparation import split_missing


def read(original: pm.Model, files: tuple[str, ...], title: str) -> Imported:
    try:
        source = Source.of(original)
    except (BayescheckError, MemoryError):
        raise
    except Exception as error:  # A user's op may raise anything.
        raise_if_ours(error)
        problem = f"PyMC cannot evaluate the model's initial point: {type(error).__name__}: {error}"
        raise NotApplicable(problem.splitlines()[0]) from error
    ways, causes = dict[Term, Way](), dict[Term, Exception]()
    while True:
        try:
            reading = Statements(source, ways)
            model = _built(reading)
            failures = (proof := prove(reading, model)).failures
        except Failure as failure:
            failures = [failure]
        if not failures:
            break
        # What reads a wrong Deterministic fails with it, and may pass once that is mended.
        first = [failure for failure in failures if failure.term.kind == "deterministic"][:1]
        for term, cause in {failure.term: failure.cause for failure in first or failures}.items():
            causes.setdefault(term, cause)
            ways[term] = Way(ways.get(term, Way.READ) + 1)
            if ways[term] is Way.LEFT_OUT and term.kind != "deterministic":
                raise _refusal(source, term, causes[term], cause) from None
    for claim in proof.impossible:
        if isinstance(causes.get(claim.term), BadInput):
            raise causes[claim.term]
    source.confirm(original, proof.nearest)
    left_out = {term.name: str(causes[term]) for term, way in ways.items() if way is Way.LEFT_OUT}
    model = replace(model, title=title)
    origin = _Original(original, files, reading, proof, model, _data_of(original), tuple(original.named_vars))
    own_dims = {
        term.name: reading.layout.in_pymc(term.name, variable.dims, term.dims)
        for term in source.terms
        if (variable := model.random.get(term.name) or model.derived.get(term.name))
    }
    return Imported(
        **vars(replace(model, origin=origin)), shared=reading.shared, left_out=left_out, own_dims=own_dims
    )


def _built(reading: Statements) -> Model:
    try:
        model = reading.builder.build()
    except BadInput as error:
        term = next((term for term in reading.source.terms if term.place == error.place), None)
        if term is None or isinstance(error, ImpossibleData) or "names both" in error.problem:
            raise
        raise Failure(term, error) from error
    # A potential with no value rules its state out already, and there is no prior to renormalise.
    potentials = {variable.name for variable in model.potentials}
    return replace(model, requirements=tuple(x for x in model.requirements if x.needed_by not in potentials))


def _refusal(source: Source, term: Term, first: Exception, last: Exception) -> Exception:
    if isinstance(first, BadInput):
        return first
    if lost := [free.name for free in source.free if not np.isfinite(source.start[free.value]).all()]:
        return NotApplicable(
            f"PyMC's initial point is not finite for {quoted(lost)}. Check their parameters."
        )
    op = name_of((term.value if term.draw is None else term.draw).owner.op)
    reasons = dict.fromkeys(str(cause).partition("\n")[0].rstrip(".") for cause in (first, last))
    return NotApplicable(f"`{term.name}` ({op}) cannot be read: {', and '.join(reasons)}.")


def _cloned(original: pm.Model) -> pm.Model:
    """PyMC clones no model that has an `initval`, so those are taken off meanwhile."""
    starts = original.rvs_to_initial_values
    with mock.patch.dict(starts, dict.fromkeys(starts)):
        clone = clone_model(original)
    for rv, start in starts.items():
        if not isinstance(start, Variable):
            clone.rvs_to_initial_values[clone.named_vars[rv.name]] = start
    return clone


def _like(old: Array, new: Any) -> Array:
    """A `pm.Data` of whole numbers takes no floats."""
    values = np.asarray(new, float)
    with np.errstate(invalid="ignore"):
        same = values.astype(old.dtype)
    return same if np.array_equal(same, values) else values


def _data_of(original: pm.Model) -> dict[str, Array]:
    return {x.name: x.get_value() for x in original.data_vars if hasattr(x, "get_value")}


@dataclass(frozen=True, eq=False)
class _Original:
    """The origin of a model that was written in PyMC."""

    original: pm.Model
    files: tuple[str, ...]
    reading: Statements
    proof: Proof
    model: Model
    data: dict[str, Array] = field(repr=False)
    """Each `pm.Data` as it was, since the user may set it again."""
    names: tuple[str, ...] = field(repr=False)

    @property
    def text(self) -> str:
        return "\n".join([*self.model.statements, *self.reading.writer.series])

    @property
    def observed(self) -> list[str]:
        return [term.name for term in self.reading.source.terms if term.kind == "observed"]

    def with_data(self, data: Mapping[str, Any]) -> Model:
        for name in data.keys() - self.data.keys():
            hint = did_you_mean(name, self.data, f"It has {quoted(self.data) or 'none'}.")
            raise BadInput(f"the PyMC model has no `pm.Data` called `{name}`.", hint=hint)
        if tuple(self.original.named_vars) != self.names:
            hint = "Read it again with `from_pymc`."
            raise BadInput("the PyMC model has gained variables since it was read.", hint=hint)
        clone = _cloned(self.original)
        try:
            pm.set_data(
                self.data | {name: _like(self.data[name], x) for name, x in data.items()}, model=clone
            )
        except (ValueError, TypeError, RuntimeError, pm.exceptions.ShapeError) as error:
            raise BadInput(f"PyMC cannot set {quoted(data)}: {error}".splitlines()[0]) from None
        return read(clone, self.files, self.model.title)

    def to_yaml(self) -> str:
        return as_spec(self.reading.builder.draft(), self.proof.points)

    def with_own_densities(self, model: Model) -> Model | None:
        if model.random is not self.model.random:
            return None
        model, reader = split_missing(model), self.reading.reader
        data = {variable.name: variable.value for variable in model.observed}
        # A sampler proposes whole numbers outside their range, and compiled code does not check an index.
        inside = {
            v.name: apply(np.minimum, apply(np.maximum, v.node, v.node.span[0]), v.node.span[1])
            for v in model.unobserved
            if v.discrete
        }
        memo: dict[Expression, Expression] = {}
        given = {
            tensor: laid._replace(expression=substitute(laid.expression, data | inside, memo))
            for tensor, laid in reader.variables.items()
        }
        random, predicted = dict(model.random), {variable.name for variable in model.predicted}
        for claim in (claim for claim in self.reading.claims if claim.is_density and claim.names):
            first, *others = (random[name] for name in claim.names)
            is_by_cell = not others and np.size(reader.trace(claim.theirs)) == cell_count(first.plate)
            if is_by_cell:
                density = reader.opaque(claim.theirs, "log density", given, first.plate).expression
            elif not inside:
                density = reader.opaque(claim.theirs.sum(), "log density", given).expression / cell_count(
                    first.plate
                )
            else:
                continue
            if first.name not in predicted and predicted.intersection(variables_in(density)):
                continue  # The graph reads more than matters to it, and that is not sampled.
            if first.name in inside:
                is_inside = apply(np.equal, first.node, inside[first.name])
                for dim in first.event_dims:
                    is_inside = Along("min", is_inside, dim)
                density = where(is_inside, density, -np.inf)
            random[first.name] = replace(first, own_density=expand(density, first.plate))
            random |= {
                other.name: replace(other, own_density=expand(Constant(0), other.plate)) for other in others
            }
        return replace(model, random=random)
