"""Translate a statement into a PyMC distribution, with guards against what PyMC would do silently."""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Chain, CholeskyCorrTransform, Interval

from bayescheck.distributions import Distribution, Truncated
from bayescheck.distributions.censored import Censored, has_flags
from bayescheck.distributions.constraints import Correlations
from bayescheck.distributions.mixture import Mixture
from bayescheck.distributions.ordered import Ordered
from bayescheck.distributions.zeros import ZeroInflated
from bayescheck.engines.pymc.internals import bounds_of, default_transform
from bayescheck.engines.pymc.translation.supports import (
    bounding_arguments,
    has_loose_bounds,
    is_discrete,
    pymc_class,
)
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, Translator, number
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Dim, Dims, merged_dims
from bayescheck.model import Random

# PyMC would round a fraction down where it wants a whole number, so it is given one that it rejects.
_NO_COUNT, _NO_BOUNDS = -1, {"lower": 2.0**62, "upper": -(2.0**62)}


@dataclass(frozen=True)
class Translated:
    """A statement's distribution in PyMC, its parameters aligned to `dims` and then to any event axis."""

    variable: Random
    translate: Translator
    extra: Dims = ()
    """Dims that its value has beside those of the plate and of the parameters."""

    @cached_property
    def dims(self) -> Dims:
        plate = self.variable.plate
        own = [*plate, *self.variable.distribution.own_dims]
        parts = map(self.translate, self.variable.distribution.expressions)
        return (*merged_dims(self.extra, *(part.others(own) for part in parts)), *plate)

    @property
    def value_dims(self) -> Dims:
        return (*self.dims, *self.variable.dims[len(self.variable.plate) :])

    @cached_property
    def call(self) -> tuple[Any, dict[str, Tensor]]:
        """The PyMC class and its keyword arguments."""
        distribution = self.variable.distribution
        family, arguments = self.call_of(distribution.inner[0] if self.is_ordered else distribution)
        is_plain = not distribution.inner or isinstance(distribution, Truncated)
        return family if is_plain else Declared(family, self), arguments

    @property
    def is_ordered(self) -> bool:
        """To PyMC, such a variable is independent values with a transform that keeps them in order."""
        return isinstance(self.variable.distribution, Ordered)

    @property
    def cell_dims(self) -> Dims:
        """The dims along which PyMC takes its cells to be independent."""
        return self.value_dims if self.is_ordered else self.dims

    def call_of(self, distribution: Distribution) -> tuple[Any, dict[str, Any]]:
        arguments = {name: self._parameter(distribution, name) for name in distribution.arguments}
        if distribution.inner:
            return self._wrapper_call(distribution, arguments)
        if pymc_class(distribution) is pm.LKJCorr:
            arguments["n"] = len(self.variable.dims[-1])
        if pymc_class(distribution) is pm.ZeroSumNormal:
            sigma, length = arguments["sigma"], len(self.variable.dims[-1])
            arguments = {"sigma": sigma[..., None], "support_shape": (length,)}
        if "weights" in arguments:
            weights = arguments.pop("weights")
            arguments["p"] = weights / pt.abs(weights).sum(-1, keepdims=True)
        if pymc_class(distribution) is pm.NegativeBinomial and arguments.keys() == {"mu", "alpha"}:
            # PyMC takes the Poisson limit from 1e10, but its mean comes back from a `p` that rounds to 1.
            arguments["alpha"] = pt.minimum(arguments["alpha"], pt.maximum(2e10, 1e8 * arguments["mu"]))
        return pymc_class(distribution), arguments

    def _wrapper_call(self, wrapper: Distribution, arguments: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        family = pymc_class(wrapper)
        if isinstance(wrapper, Ordered):
            raise unsupported(self.variable)
        if isinstance(wrapper, Mixture):
            calls = [self.call_of(held) for held in wrapper.held]
            if len(calls) == 1:  # PyMC would look for components along its last axis.
                return calls[0]
            weights = pt.broadcast_arrays(*(self._parameter(each, "w") for each in wrapper.inner))
            return family, {"w": pt.stack(weights, -1), "comp_dists": [f.dist(**own) for f, own in calls]}
        held, own = self.call_of(wrapper.inner[0])
        if isinstance(wrapper, ZeroInflated):
            if "logit_p" in own:
                own["p"] = pt.sigmoid(own.pop("logit_p"))
            return family, arguments | own
        if isinstance(wrapper, Censored) and wrapper.has_flags:
            return self.call_of(wrapper.bounded_at(self.variable.value))
        if is_discrete(self.variable):
            arguments = {name: (pt.ceil if name == "lower" else pt.floor)(x) for name, x in arguments.items()}
        return family, arguments | {"dist": held.dist(**own)}

    def at_bounds(self, recorded: Tensor) -> Tensor:
        """A count that is flagged as beyond the one recorded is, to PyMC, at a bound one further."""
        distribution = self.variable.distribution
        if not (has_flags(distribution) and is_discrete(self.variable)):
            return recorded
        flags = {name: self._parameter(distribution, name) for name in distribution.arguments}
        return recorded + flags.get("right", 0) - flags.get("left", 0)

    @cached_property
    def rv(self) -> Tensor:
        try:
            family, arguments = self.call
            return family.dist(**arguments, size=[*map(self.translate.length, self.cell_dims)])
        except (NotImplementedError, TypeError) as error:
            raise unsupported(self.variable) from error

    def draw(self) -> Labelled:
        """A random value in every cell."""
        return Labelled(self.decoded(self.rv), self.value_dims)

    @property
    def label_dim(self) -> Dim | None:
        """A Categorical's labels. PyMC knows only their positions."""
        return self.variable.labels

    def decoded(self, value: Tensor) -> Tensor:
        dim = self.label_dim
        return value.astype("float64") if dim is None else self.translate.label_at(dim, value)

    @cached_property
    def transform(self) -> Any:
        """PyMC's map between the support and the real line, or None."""
        variable = self.variable
        if variable.support.mixed:
            raise NotApplicable(f"PyMC cannot sample `{variable.name}`, which has point masses.")
        if is_discrete(variable):
            return None
        if isinstance(variable.support, Correlations):
            return CholeskyCorrTransform(len(variable.dims[-1]))
        if not self.is_ordered:
            return self._cell_transform
        cell = self._cell_transform
        least, most = bounds_of(cell, self.rv.owner.inputs)
        # The map to values with only an upper bound is a falling one.
        order = pm.distributions.transforms.Ordered(ascending=least is not None or most is None)
        return Chain([*filter(None, [cell]), order])

    @property
    def _cell_transform(self) -> Any:
        distribution, arguments = self.variable.distribution, self.call[1]
        bounds_differ = self.is_ordered and any(
            distribution.dim in bound.dims for side in bounding_arguments(distribution) for bound in side
        )
        is_mixture = any(isinstance(layer, Mixture) for layer in distribution.layers)
        # The one for a VonMises is no bijection: each mode would have endless copies.
        has_none = any(pymc_class(layer) in (pm.LogitNormal, pm.VonMises) for layer in distribution.layers)
        has_none |= has_loose_bounds(self.variable)
        if has_none or bounds_differ or (is_mixture and distribution.dim in (None, *self.cell_dims)):
            # PyMC has no transform for these, or for unlike supports, so this one reaches them all.
            return span_transform(self.variable)
        if distribution.family.name == "Wald":  # PyMC's own starts at 0, and leaves a wall at `alpha`.
            return Interval(bounds_fn=lambda *inputs: (inputs[-1], None))
        if "dist" not in arguments:
            return default_transform(self.rv)
        base = default_transform(arguments["dist"])

        # PyMC's own knows the truncation but not the support of what is truncated, and leaves a wall there.
        def bounds(*inputs: Tensor) -> tuple[Tensor | None, Tensor | None]:
            *parameters, lower, upper = inputs
            least, most = bounds_of(base, parameters)
            return (
                _tighter(pt.maximum, least, lower if "lower" in arguments else None),
                _tighter(pt.minimum, most, upper if "upper" in arguments else None),
            )

        return Interval(bounds_fn=bounds)

    def _parameter(self, distribution: Distribution, name: str) -> Tensor:
        expression = distribution.arguments[name]
        value = self.translate(expression)
        if name in distribution.family.matrix_parameters:
            return self.translate.repeated(value, distribution.own_dims).aligned(
                (*self.dims, *distribution.own_dims)
            )
        if name in distribution.family.vector_parameters:
            assert distribution.dim is not None
            value = self.translate.repeated(value, [distribution.dim])
            # A Categorical may choose among the labels of one of its own dims.
            event = Dim("event", distribution.dim.labels)
            dims = tuple(event if dim is distribution.dim else dim for dim in value.dims)
            return Labelled(value.tensor, dims).aligned((*self.dims, event))
        tensor = value.aligned(self.cell_dims)
        rejected = _NO_BOUNDS.get(name, _NO_COUNT) if distribution.family.domains[name].is_whole else None
        if rejected is not None and not self.translate.range(expression).integer:
            tensor = pt.switch(pt.eq(tensor, pt.floor(tensor)), tensor, number(rejected))
        return tensor.astype("int64") if rejected == _NO_COUNT else tensor


@dataclass(frozen=True)
class Declared:
    """A PyMC class for a wrapper. Called in a model, it adds what the class's own arguments cannot say."""

    family: Any
    translated: Translated

    def dist(self, **arguments: Any) -> Tensor:
        return self.family.dist(**arguments)

    def __call__(self, name: str, observed: Array | None = None, **arguments: Any) -> Tensor:
        if observed is None:
            return self.family(name, **arguments, default_transform=self.translated.transform)
        return self.family(name, **arguments, observed=self.translated.at_bounds(observed))


def span_transform(variable: Random) -> Any:
    """A map from the real line to all of the variable's span, which reads no parameter; or None."""
    ends = [end if np.isfinite(end) else None for end in variable.node.span]
    return None if ends == [None, None] else Interval(*ends)


def unsupported(variable: Random) -> NotApplicable:
    layers = dict.fromkeys(layer.family.name for layer in variable.distribution.layers)
    kind = " ".join(name for name in reversed(layers) if name != "Component")
    return NotApplicable(f"PyMC has no {kind} distribution, which `{variable.name}` needs.")


def _tighter(choose: Any, *bounds: Tensor | None) -> Tensor | None:
    given = [bound for bound in bounds if bound is not None]
    return reduce(choose, given) if given else None
