"""Write a model as an ordinary `pm.Model`, as a person would: named data, coords and dims, no rewriting."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.engines.pymc.internals import ParameterValueError
from bayescheck.engines.pymc.sampling.starts import valid_state
from bayescheck.engines.pymc.translation.autoregression import autoregression
from bayescheck.engines.pymc.translation.compiling import INTERPRETED
from bayescheck.engines.pymc.translation.declaring import Series
from bayescheck.engines.pymc.translation.densities import log_densities, log_indicator
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.matrices import correlations, given_known
from bayescheck.engines.pymc.translation.supports import with_own_supports
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, Translator
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Constant, Dim, Dims, Expression
from bayescheck.model import Model, Random
from bayescheck.model.loops import in_turns
from bayescheck.model.preparation import split_missing
from bayescheck.results.completion import too_large_to_keep

_USUAL_DRAWS = 4_000


class _Builder(Translator):
    """Translates inside a model context, and registers each named thing as it is first met."""

    def __init__(self, model: Model, source: Model) -> None:
        super().__init__()
        self.model, self.source = model, source
        self.owed: list[Random] = []
        """The series whose density reads a variable that is declared later."""
        too_large = too_large_to_keep(model, _USUAL_DRAWS)
        self.derived = [
            v for name, v in model.derived.items() if name in model.reported and name not in too_large
        ]
        self.taken = {"chain", "draw", *model.random, *model.derived}
        self.dim_names: dict[Dim, str] = {}
        self.free: dict[str, Tensor] = {}

    def coords(self, dims: Dims) -> tuple[str, ...] | None:
        for dim in dims:
            if dim not in self.dim_names:
                # PyMC refuses a dim that is named like a variable.
                self.dim_names[dim] = self.claim(dim.name, "label")
                pm.modelcontext(None).add_coord(self.dim_names[dim], dim.labels)
        return tuple(self.dim_names[dim] for dim in dims) or None

    def length(self, dim: Dim) -> Tensor:
        self.coords((dim,))
        return pm.modelcontext(None).dim_lengths[self.dim_names[dim]]

    def fixed(self, value: Array) -> Tensor:
        return pt.constant(value)

    def data(self, constant: Constant) -> Tensor:
        if constant.name is None or constant.name in self.model.random:
            return self.fixed(constant.value)
        dims = self.coords(constant.dims)
        # As floats: PyMC would store integers as int32, and 5e9 would wrap round.
        return pm.Data(self.claim(constant.name, "value"), constant.value, dims=dims)

    def node(self, node: Expression, parts: list[Labelled]) -> Labelled:
        value = super().node(node, parts)
        for variable in self.derived:
            if variable.expression is node:
                whole = self.full(value, node.dims)
                value = Labelled(
                    pm.Deterministic(variable.name, whole, dims=self.coords(node.dims)), node.dims
                )
        return value

    def declare(self, variable: Random) -> None:
        translated, name = Translated(variable, self), variable.name
        is_series = variable.whole is not None or name in self.source.looped
        family, arguments = (self._series(variable), {}) if is_series else translated.call
        if variable.is_potential:
            pm.Potential(self.claim(name.replace(" ", "_"), "too"), arguments["term"])
            return
        if family is pm.LKJCorr and (
            variable.observed is not None or not all(arguments["eta"].broadcastable)
        ):
            raise NotApplicable(f"`pm.LKJCorr` cannot state `{name}`: it must be unobserved, with one `eta`.")
        options = {"dims": self.coords(variable.dims)}
        if translated.label_dim is not None:
            self.coords((translated.label_dim,))
        if variable.observed is not None:
            observed = variable.observed
            if translated.label_dim is not None:
                observed = translated.label_dim.positions(observed)[0].astype(float)
            family(name, **arguments, **options, observed=observed)
            return
        if family is pm.LKJCorr or "known" in arguments:
            self._declare_derived(variable, family, arguments)
            return
        if family is pm.Truncated:
            options["default_transform"] = translated.transform
        if translated.label_dim is None or np.array_equal(
            translated.label_dim.values, np.arange(len(translated.label_dim))
        ):
            self.free[name] = family(name, **arguments, **options)
            value = self.free[name].astype("float64")
        else:
            self.free[name] = family(self.claim(f"{name}_position", "of"), **arguments, **options)
            value = pm.Deterministic(name, translated.decoded(self.free[name]), **options)
        self.values[name] = Labelled(value, variable.dims)

    def _declare_derived(self, variable: Random, family: Any, arguments: dict[str, Tensor]) -> None:
        """`pm.LKJCorr` is a Cholesky factor, and the gaps in a vector follow from a free draw of it all."""
        dims = self.coords(variable.dims)
        if family is pm.LKJCorr:
            size, eta = arguments["n"], arguments["eta"].squeeze()
            factor = family(self.claim(f"{variable.name}_chol", "of"), size, eta, dims=dims)
            value = correlations(factor, size)
        else:
            mu, cov, known, data = arguments.values()
            free = family(self.claim(f"{variable.name}_free", "of"), mu, cov, dims=dims)
            value = given_known(free, cov, known, data)
        self.values[variable.name] = Labelled(
            pm.Deterministic(variable.name, value, dims=dims), variable.dims
        )

    def _series(self, variable: Random) -> Callable[..., Tensor]:
        if (family := autoregression(variable, self)) is not None:
            return family
        if not (series := Series.of(variable, self.source, self)).has_density:
            self.owed.append(variable)
        return series.call(self)

    def claim(self, name: str, suffix: str) -> str:
        """A name that nothing else in the model has."""
        while name in self.taken:
            name = f"{name}_{suffix}"
        self.taken.add(name)
        return name


def build(source: Model) -> pm.Model:
    builder = _Builder(model := with_own_supports(split_missing(source)), source)
    with pm.Model() as built:
        # The dims come first, so that a column of the same name is the one to give way.
        for dims in [v.dims for v in model.random.values()] + [v.dims for v in builder.derived]:
            builder.coords(dims)
        for turn in in_turns(model.random.values()):
            for random in sorted(turn, key=lambda variable: variable.observed is not None):
                builder.declare(random)
        for random in builder.owed:
            pm.Potential(
                builder.claim(f"{random.name}_density", "too"), log_densities(random, builder).tensor
            )
        for derived in builder.derived:
            builder(derived.expression)
        for number, requirement in enumerate(model.requirements, start=1):
            pm.Potential(
                builder.claim(f"require_{number}", "too"), log_indicator(requirement, builder).tensor
            )
    if not _starts_well(built):
        _set_start(model, built, builder.free)
    return built


def _starts_well(built: pm.Model) -> bool:
    try:
        return bool(np.isfinite(built.compile_logp(mode=INTERPRETED)(built.initial_point(random_seed=0))))
    except ParameterValueError:
        return False


def _set_start(model: Model, built: pm.Model, free: dict[str, Tensor]) -> None:
    """PyMC does not check where it starts, and a chain that starts at probability zero can stay there."""
    state = valid_state(model, np.random.default_rng(0))
    for name, rv in free.items():
        variable, start = model.random[name], state[name][..., 0]
        if (dim := variable.labels) is not None:
            start = dim.positions(start)[0]
        built.set_initval(rv, np.asarray(start).astype(rv.dtype))
