"""Draw a wrapper from draws of what it holds, so that a truncated part never runs PyMC's own scan."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.distributions import Distribution, Truncated
from bayescheck.distributions.censored import Censored
from bayescheck.distributions.mixture import Mixture
from bayescheck.distributions.ordered import Ordered
from bayescheck.distributions.zeros import Hurdle, ZeroInflated
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.matrices import correlations, draw_normal, given_known
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Constant, Expression, shape_of

MOST_ROUNDS = 2_000


def draw_from_parts(
    translated: Translated, draw: Callable[[Translated], Array], rng: np.random.Generator
) -> Array | None:
    """A value in every cell, (*dims, batch); None for a distribution that PyMC draws whole."""
    variable, translate = translated.variable, translated.translate

    def part(held: Distribution) -> Array:
        return draw(replace(translated, variable=replace(variable, distribution=held)))

    def values(*expressions: Expression) -> list[Array]:
        return evaluate([translate(x).aligned((*variable.dims, *translated.extra)) for x in expressions])

    match distribution := variable.distribution:
        case _ if distribution.family.matrix_parameters or distribution.family.event_rank == 2:
            drawn = Labelled(_draw_with_matrix(translated), translated.value_dims)
            return evaluate([translate.full(drawn, (*variable.dims, *translated.extra))], rng)[0]
        case Censored():
            return np.clip(part(distribution.inner[0]), *values(*distribution.limits))
        case ZeroInflated():
            (held,), (psi,) = distribution.inner, values(distribution.arguments["psi"])
            is_cut = isinstance(distribution, Hurdle) and is_discrete(variable)
            draws = part(Truncated.of(held, lower=Constant(1)) if is_cut else held)
            return np.where((psi >= 0) & (psi <= 1), draws * (rng.random(draws.shape) < psi), np.nan)
        case Mixture():
            parts, weights = [*map(part, distribution.held)], values(*distribution.weights)
            lengths = (len(dim) if dim in variable.plate else 1 for dim in variable.dims)
            share, draws = rng.random((*lengths, parts[0].shape[-1])), parts[0]
            for weight, own in zip(weights, parts, strict=True):
                draws, share = np.where(share >= 0, own, draws), share - weight
            is_valid = np.isclose(sum(weights), 1) & (np.min(np.broadcast_arrays(*weights), axis=0) >= 0)
            return np.where(is_valid, draws, np.nan)
        case Ordered() if distribution.is_exchangeable:
            return np.sort(part(distribution.inner[0]), axis=-2)
        case Ordered():
            draws = part(distribution.inner[0])
            for _ in range(MOST_ROUNDS):
                if not (falls := (np.diff(draws, axis=-2) < 0).any(axis=-2, keepdims=True)).any():
                    return draws
                draws = np.where(falls, part(distribution.inner[0]), draws)
            raise NotApplicable(f"PyMC cannot draw `{variable.name}`, which is so seldom in order.")
    return None


def _draw_with_matrix(translated: Translated) -> Tensor:
    variable, (family, given) = translated.variable, translated.call
    size = [*map(translated.translate.length, translated.dims)]
    if family is pm.LKJCorr:
        if not all((eta := given["eta"]).type.broadcastable):
            raise NotApplicable(f"PyMC cannot draw `{variable.name}`, whose `eta` is not one known number.")
        return correlations(
            family.dist(given["n"], eta.squeeze(), size=shape_of(translated.dims)), given["n"]
        )
    known, value = given.get("known"), given.get("value")
    *_, mu, cov = family.dist(**{k: x for k, x in given.items() if k not in ("known", "value")}).owner.inputs
    if family is pm.MvStudentT:
        spread = pt.sqrt(given["nu"] / pm.ChiSquared.dist(given["nu"], size=size))
        return mu + spread[..., None] * draw_normal(0, cov, size)
    free = draw_normal(mu, cov, size)
    return free if known is None else given_known(free, cov, known, value)
