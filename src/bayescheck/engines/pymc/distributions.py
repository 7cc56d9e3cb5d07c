"""Translate a statement into a PyMC distribution, with guards against what PyMC would do silently."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval, _default_transform
from pymc.logprob.transforms import IntervalTransform, LogOddsTransform, LogTransform
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector, ScalarFromTensor
from pytensor.tensor.math import All

from bayescheck.engines.pymc.compiling import evaluate
from bayescheck.engines.pymc.tensors import (
    Labelled,
    Tensor,
    Translator,
    batch_of,
    batched,
    elementwise,
    number,
    shared,
)
from bayescheck.errors import NotApplicable
from bayescheck.expressions import Array, Dim, Dims, merged_dims
from bayescheck.model import Model, Random, Requirement

IMPOSSIBLE = number(-np.inf)
_NO_COUNT = -1
# PyMC would round a fraction here down, so it is replaced by a value that PyMC rejects.
_WHOLE_PARAMETERS: dict[str, dict[str, float]] = {
    "Binomial": {"n": _NO_COUNT},
    "BetaBinomial": {"n": _NO_COUNT},
    "Multinomial": {"n": _NO_COUNT},
    "HyperGeometric": {"N": _NO_COUNT, "k": _NO_COUNT, "n": _NO_COUNT},
    "DiscreteUniform": {"lower": 2.0**62, "upper": -(2.0**62)},
}


@dataclass(frozen=True)
class Law:
    """A statement's distribution in PyMC, its parameters aligned to `dims` and then to any event axis."""

    variable: Random
    translate: Translator
    extra: Dims = ()
    """Dims that its value has beside those of the plate and of the parameters."""

    @cached_property
    def dims(self) -> Dims:
        plate, event = self.variable.plate, self.variable.distribution.event_dim
        own = [*plate, *([] if event is None else [event])]
        parts = map(self.translate, self.variable.distribution.expressions)
        return (*merged_dims(self.extra, *(part.others(own) for part in parts)), *plate)

    @property
    def value_dims(self) -> Dims:
        return (*self.dims, *self.variable.dims[len(self.variable.plate) :])

    @cached_property
    def call(self) -> tuple[Any, dict[str, Tensor]]:
        """The PyMC class and its keyword arguments."""
        distribution = self.variable.distribution
        arguments = {name: self._parameter(name) for name in distribution.arguments}
        if "weights" in arguments:
            weights = arguments.pop("weights")
            arguments["p"] = weights / pt.abs(weights).sum(-1, keepdims=True)
        family = getattr(pm, distribution.family.name)
        if not distribution.is_truncated:
            return family, arguments
        bounds = {}
        for name, inward in (("lower", pt.ceil), ("upper", pt.floor)):
            if (expression := getattr(distribution, name)) is not None:
                bound = self.translate(expression).aligned(self.dims)
                bounds[name] = inward(bound) if distribution.family.discrete else bound
        return pm.Truncated, {"dist": family.dist(**arguments), **bounds}

    @cached_property
    def rv(self) -> Tensor:
        family, arguments = self.call
        try:
            return family.dist(**arguments, size=[*map(self.translate.length, self.dims)])
        except (NotImplementedError, TypeError) as error:
            raise unsupported(self.variable) from error

    def draw(self) -> Labelled:
        """A random value in every cell."""
        return Labelled(self.decoded(self.rv), self.value_dims)

    @property
    def label_dim(self) -> Dim | None:
        """A Categorical's labels. PyMC knows only their positions."""
        return None if self.variable.family.vector_valued else self.variable.distribution.event_dim

    def decoded(self, value: Tensor) -> Tensor:
        dim = self.label_dim
        return value.astype("float64") if dim is None else self.translate.label_at(dim, value)

    @cached_property
    def transform(self) -> Any:
        """PyMC's map between the support and the real line, or None."""
        family, arguments = self.call
        if family is not pm.Truncated or self.variable.family.discrete:
            return _default_transform(self.rv.owner.op, self.rv)
        base = _default_transform(arguments["dist"].owner.op, arguments["dist"])

        # PyMC's own knows the truncation but not the support of what is truncated, and leaves a wall there.
        def bounds(*inputs: Tensor) -> tuple[Tensor | None, Tensor | None]:
            *parameters, lower, upper = inputs
            least, most = support_of(base, parameters)
            return (
                _tighter(pt.maximum, least, lower if "lower" in arguments else None),
                _tighter(pt.minimum, most, upper if "upper" in arguments else None),
            )

        return Interval(bounds_fn=bounds)

    def _parameter(self, name: str) -> Tensor:
        distribution = self.variable.distribution
        expression = distribution.arguments[name]
        value = self.translate(expression)
        if name in distribution.family.vector_parameters:
            assert distribution.event_dim is not None
            value = self.translate.repeated(value, [distribution.event_dim])
            # A Categorical may choose among the labels of one of its own dims.
            event = Dim("event", distribution.event_dim.labels)
            dims = tuple(event if dim is distribution.event_dim else dim for dim in value.dims)
            return Labelled(value.tensor, dims).aligned((*self.dims, event))
        tensor = value.aligned(self.dims)
        rejected = _WHOLE_PARAMETERS.get(distribution.family.name, {}).get(name)
        if rejected is not None and not self.translate.range(expression).integer:
            tensor = pt.switch(pt.eq(tensor, pt.floor(tensor)), tensor, number(rejected))
        return tensor.astype("int64") if rejected == _NO_COUNT else tensor


def unsupported(variable: Random) -> NotApplicable:
    return NotApplicable(
        f"PyMC cannot truncate the {variable.family.name} distribution of `{variable.name}`."
    )


def log_densities(variable: Random, translate: Translator) -> Labelled:
    """PyMC's log density in each cell of the plate, times its count."""
    expression = variable.value
    value = translate(expression)
    law = Law(variable, translate, value.others(variable.dims))
    if law.label_dim is None:
        tensor = translate.repeated(value, law.value_dims[len(law.dims) :]).aligned(law.value_dims)
    else:
        position, found = translate.position_of(law.label_dim, expression)
        if found is not None:
            position = elementwise(lambda *pair: pt.switch(*pair, -1), found, position)
        # In full, because PyMC's lookup forgets along which axes it only broadcasts.
        tensor = translate.full(position, law.dims)
    densities = Labelled.squeezed(_logp(law, tensor), law.dims)
    if variable.observed is None or not variable.plate:
        return densities
    # Ones keep the graph the same whether or not a data set is long enough to be collapsed.
    counts = (
        np.ones(variable.observed.shape[: len(variable.plate)])
        if variable.counts is None
        else variable.counts
    )
    return elementwise(pt.mul, densities, Labelled(shared(counts), variable.plate))


def log_indicator(requirement: Requirement, translate: Translator) -> Labelled:
    condition = translate(requirement.condition)
    # A condition that is undefined, and so NaN, does not hold.
    return Labelled(pt.switch(abs(condition.tensor) > 0, number(0), IMPOSSIBLE), condition.dims)


def statement_densities(model: Model, values: Mapping[str, Array]) -> dict[str, Array]:
    given = {variable.name: values[variable.name] for variable in model.unknowns}
    batch = batch_of(max((np.shape(draws)[-1] for draws in values.values()), default=1))
    translate = batched(model, given, batch)
    totals = {}
    for variable in (*model.unknowns, *model.observed):
        total = translate.total(log_densities(variable, translate), variable.plate)
        totals[variable.name] = translate.full(total, (batch,))
    densities = dict(zip(totals, evaluate(list(totals.values())), strict=True))
    for name, density in densities.items():
        impossible = np.isnan(density)
        if name in given and (node := model.random[name].node).integer:
            # The translation takes an unknown's span on trust, and PyMC interpolates between whole numbers.
            x = np.reshape(given[name], (-1, len(batch)))
            impossible |= (x != np.clip(np.round(x), *node.span)).any(axis=0)
        densities[name] = np.where(impossible, -np.inf, density)
    return densities


def _logp(law: Law, value: Tensor) -> Tensor:
    try:
        density = pm.logp(law.rv, value, warn_rvs=False)
    except (NotImplementedError, TypeError) as error:
        raise unsupported(law.variable) from error
    return _checked_by_cell(density, [*law.rv.owner.inputs, value])


def _checked_by_cell(density: Tensor, inputs: list[Tensor]) -> Tensor:
    """Make a parameter that is not valid cost its own cell. PyMC's check would fail the whole batch."""
    new: dict[Tensor, Tensor] = {}
    for node in toposort([density], blockers=inputs):
        operands: list[Tensor] = [new.get(operand, operand) for operand in node.inputs]
        if isinstance(node.op, CheckParameterValue):
            checked, condition = operands
            by_cell = [c.all(-1) if c.ndim > checked.ndim else c for c in _conjuncts(condition)]
            new[node.out] = pt.switch(reduce(pt.and_, by_cell), checked, IMPOSSIBLE)
        elif operands != node.inputs:
            new.update(zip(node.outputs, node.op.make_node(*operands).outputs, strict=True))
    return new.get(density, density)


def _conjuncts(condition: Tensor) -> list[Tensor]:
    if condition.owner is None or not isinstance(condition.owner.op, All | MakeVector | ScalarFromTensor):
        return [condition]
    return [part for operand in condition.owner.inputs for part in _conjuncts(operand)]


def support_of(transform: Any, parameters: list[Tensor]) -> tuple[Tensor | None, Tensor | None]:
    """The bounds that one of PyMC's transforms maps the real line to."""
    match transform:
        case IntervalTransform():
            return transform.args_fn(*parameters)
        case LogOddsTransform():
            return number(0), number(1)
        case LogTransform():
            return number(0), None
    return None, None


def _tighter(choose: Any, *bounds: Tensor | None) -> Tensor | None:
    given = [bound for bound in bounds if bound is not None]
    return reduce(choose, given) if given else None
