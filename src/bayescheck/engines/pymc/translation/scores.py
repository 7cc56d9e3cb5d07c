"""Unknowns that move as standard scores, which takes the funnel out of a hierarchy."""

import pymc as pm
import pytensor.tensor as pt

from bayescheck.engines.pymc.translation.densities import IMPOSSIBLE
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.tensors import Tensor
from bayescheck.model import Model, Random

SCORED_FAMILIES = ("Normal", "MvNormal", "MvStudentT", "ZeroSumNormal")
_LONGEST_CENTRED = 8


def is_always_scored(variable: Random, model: Model) -> bool:
    """The cells of one long vector, such as a Gaussian process, may be tied too closely for NUTS."""
    if variable.family.name not in ("MvNormal", "MvStudentT") or variable.name in model.looped:
        return False
    is_long = len(variable.dims[-1]) > _LONGEST_CENTRED
    return (is_long or not variable.plate) and not any(
        model.random[name].discrete for name in variable.parents
    )


def from_scores(translated: Translated, scores: Tensor) -> tuple[Tensor, Tensor]:
    """The value, and the log density of the scores."""
    name, normal = translated.variable.family.name, pm.logp(pm.Normal.dist(), scores)
    if name == "ZeroSumNormal":
        sigma = translated.call[1]["sigma"]
        value = sigma * translated.transform.backward(scores)
        return value, pt.switch(sigma[..., 0] > 0, normal.sum(-1), IMPOSSIBLE)
    mu, spread = translated.rv.owner.inputs[-2:]
    if name == "Normal":
        return mu + spread * scores, pt.switch(spread > 0, normal, IMPOSSIBLE)
    factor, density = pt.linalg.cholesky(spread), normal.sum(-1)
    is_valid = (pt.diagonal(factor, axis1=-2, axis2=-1) > 0).all(-1)
    if name == "MvStudentT":
        nu = translated.call[1]["nu"]
        *size, length = map(translated.translate.length, translated.value_dims)
        standard = pm.MvStudentT.dist(pt.maximum(nu, 1e-300), scale=pt.eye(length), size=size)
        density, is_valid = pm.logp(standard, scores), is_valid & (nu > 0)
    return mu + (factor * scores[..., None, :]).sum(-1), pt.switch(is_valid, density, IMPOSSIBLE)


def to_scores(translated: Translated, value: Tensor) -> Tensor:
    name = translated.variable.family.name
    if name == "ZeroSumNormal":
        return translated.transform.forward(value / translated.call[1]["sigma"])
    mu, spread = translated.rv.owner.inputs[-2:]
    if name == "Normal":
        return (value - mu) / spread
    factor = pt.linalg.cholesky(spread)
    return pt.linalg.solve_triangular(factor, value - mu, lower=True, b_ndim=1)
