"""Declare a series in a `pm.Model`, where no variable can be a parameter of itself or of an earlier one.

An ordinary statement on lagged data would have the right density, but each of its draws would follow the
data and not the draws before it. So a series is drawn step by step, or else refuses to be drawn.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Op

from bayescheck.engines.pymc.isolation import isolated
from bayescheck.engines.pymc.prediction.forward import draw
from bayescheck.engines.pymc.prediction.stepping import draw_loop
from bayescheck.engines.pymc.series import with_stand_ins
from bayescheck.engines.pymc.translation.densities import log_densities
from bayescheck.engines.pymc.translation.distributions import Translated, span_transform
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, Translator, batch_of, shared
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Constant, Expression, Variable, shape_of, substitute, walk
from bayescheck.model import Model, Random


@dataclass(frozen=True)
class Series:
    """A `pm.CustomDist` for a variable of a loop. Its parameters are its parents and its named data."""

    variable: Random
    drawn_as: Random | None
    """The statement with all its steps, if it can be drawn by itself."""
    has_density: bool
    """False if it reads a variable that comes later. A potential must then stand for its density."""

    @classmethod
    def of(cls, variable: Random, source: Model, translate: Translator) -> "Series":
        """`source` is the model before its missing cells were split off."""
        if len(variable.event_dims) > 1:
            raise NotApplicable(f"`pm.LKJCorr` cannot state `{variable.name}`, a series of matrices.")
        has_density = translate.values.keys() | {variable.name} >= {*variable.parents}
        whole = source.random.get(variable.name)
        if (
            whole is None
            or [whole] not in source.loops
            or any(source.random[x].missing_count for x in whole.parents)
        ):
            return cls(variable, None, has_density)
        data = {v.name: v.value for v in source.observed if v is not whole}
        distribution = whole.distribution.mapped(partial(substitute, by_name=data, memo={}))
        unseen = None if whole.observed is None else np.full_like(whole.observed, np.nan)
        return cls(variable, replace(whole, distribution=distribution, observed=unseen), has_density)

    def call(self, translate: Translator) -> Callable[..., Tensor]:
        """The function that declares it, given a name and what else PyMC's classes take."""
        variable, parameters = self.variable, [translate(leaf).tensor for leaf in self._leaves]
        options = {"dist": self._dist, "logp": self._logp, "support_point": self._support_point}
        if variable.observed is None and not is_discrete(variable):
            options["default_transform"] = _transform(variable)
        return lambda name, **rest: pm.CustomDist(
            name, *parameters, ndim_supp=len(variable.event_dims), **options, **rest
        )

    @property
    def _leaves(self) -> dict[Expression, str]:
        statements = filter(None, [self.variable if self.has_density else None, self.drawn_as])
        nodes = walk(part for statement in statements for part in statement.distribution.expressions)
        named = [x for x in nodes if isinstance(x, Variable | Constant) and x.name]
        return {x: f"leaf {at}" for at, x in enumerate(named) if x.name != self.variable.name}

    def _given(self, statement: Random, parameters: list[Tensor]) -> tuple[Random, Translator]:
        """The statement in terms of the parameters, and a translator that holds them."""
        memo: dict[Expression, Expression] = {x: Variable(name, x.dims) for x, name in self._leaves.items()}
        values = {
            n: Labelled(x, leaf.dims) for (leaf, n), x in zip(self._leaves.items(), parameters, strict=True)
        }
        nodes = walk(statement.distribution.expressions)
        # Its past is the value that it is given, which need not be the data.
        memo |= {x: statement.node for x in nodes if _is_named(x, statement)}
        distribution = statement.distribution.mapped(partial(substitute, by_name={}, memo=memo))
        return replace(statement, distribution=distribution), Translator(values)

    def _logp(self, value: Tensor, *parameters: Tensor) -> Tensor:
        variable, translate = self._given(replace(self.variable, observed=None), list(parameters))
        if not self.has_density:
            return translate.full(translate(Constant(0)), variable.plate)
        number = value.astype("float64")
        if (labels := variable.labels) is not None:
            number = translate.label_at(labels, pt.clip(value, 0, len(labels) - 1).astype("int64"))
        translate.values[variable.name] = Labelled(number, variable.dims)
        translated = Translated(variable, translate)
        if translated.is_ordered:
            return translate.full(log_densities(variable, translate), variable.plate)
        return pm.logp(translated.rv, translated.at_bounds(value), warn_rvs=False)

    def _support_point(self, rv: Tensor, *rest: Tensor) -> Tensor:
        labels = self.variable.labels
        lower, upper = self.variable.node.span if labels is None else (0, len(labels) - 1)
        margin = min(1, (upper - lower) / 2)
        return pt.full(rv.type.shape, np.clip(0, lower + margin, upper - margin)).astype(rv.dtype)

    def _dist(self, *parameters_and_size: Tensor) -> Tensor:
        return _Drawn(self)(pm.DiscreteUniform.dist(0, 2**53), *parameters_and_size[:-1])

    def draw(self, seed: Array, *parameters: Array) -> Array:
        variable = self.variable
        if self.drawn_as is None:
            raise NotImplementedError(
                f"PyMC cannot draw `{variable.name}`, a series that has or reads missing cells, or one "
                "of several that read one another. Use `bayescheck.simulate` or `bayescheck.fit`."
            )
        with isolated():
            whole, translate = self._given(self.drawn_as, list(map(shared, parameters)))
            step = partial(draw, rng=np.random.default_rng(int(seed)))
            cells = draw_loop([whole], translate, batch_of(1), step)[whole.name][..., 0]
        cells = cells[whole.holds].reshape(shape_of(variable.dims))
        return cells if variable.labels is None else variable.labels.positions(cells)[0]


def _is_named(node: Expression, like: Random) -> bool:
    return isinstance(node, Constant) and (node.name, node.dims) == (like.name, like.dims)


def _transform(variable: Random) -> Any:
    """One that reads no parameter, so that bounds which follow the past stay walls."""
    if variable.event_dims:
        return Translated(variable, with_stand_ins(Translator(), variable.parents)).transform
    return span_transform(variable)


class _Drawn(Op):
    def __init__(self, series: Series) -> None:
        self.series = series

    def make_node(self, *inputs: Tensor) -> Apply:
        variable = self.series.variable
        dtype = "int64" if is_discrete(variable) else "float64"
        return Apply(self, inputs, [pt.tensor(dtype=dtype, shape=shape_of(variable.dims))])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = self.series.draw(*inputs).astype(node.outputs[0].type.dtype)
