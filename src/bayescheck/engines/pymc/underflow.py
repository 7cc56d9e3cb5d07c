"""Keep the digits of draws that underflow, overflow or round to 1: as a logit if a proportion, else a log."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import expit, logit, logsumexp

from bayescheck.engines.pymc.internals import bounds_of
from bayescheck.engines.pymc.target import Target
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.logscale import is_proportion
from bayescheck.engines.pymc.translation.supports import is_discrete
from bayescheck.engines.pymc.translation.tensors import Labelled, Tensor, batch_of, batched
from bayescheck.graph import Array, Expression, range_of
from bayescheck.model import Model, Random
from bayescheck.results.draws import Draws

_TINY = 1e-300
_NEARLY_ONE = 1 - 1e-12
_FAR_LOG, _FAR_LOGIT = 300, 25
"""Four times as far out, a value underflows, overflows or rounds to 1."""


def is_positive(variable: Random) -> bool:
    has_logs = not variable.event_dims or variable.family.name == "Dirichlet"
    return has_logs and not is_discrete(variable) and variable.node.span[0] >= 0


def has_lost_digits(expression: Expression, values: Array) -> bool:
    most = _NEARLY_ONE if is_proportion(expression) else 1 / _TINY
    return range_of(expression).lower >= 0 and bool(((values < _TINY) | (values > most)).any())


def to_digits(expression: Expression, values: Array) -> Array:
    return logit(values) if is_proportion(expression) else np.log(values)


def from_digits(expression: Expression, digits: Array) -> Array:
    return expit(digits) if is_proportion(expression) else np.exp(digits)


def with_digits(draws: Draws, digits: Mapping[str, Array], nodes: Mapping[str, Expression]) -> Draws:
    logits = {name: x for name, x in digits.items() if is_proportion(nodes[name])}
    return replace(draws, logits=logits, logs={name: x for name, x in digits.items() if name not in logits})


def walled_by_rounding(target: Target, positions: Array) -> list[str]:
    """The unknowns that go far out in `positions`, if the density cannot be computed further out still.

    A sampler takes a failure such as 0 / 0 in `a / (a + b)` for a wall, and never sees the mass beyond it.
    """
    pushed, names = positions.copy(), []
    for variable in filter(is_positive, target.sampled):
        index = target.coordinates[variable.name]
        raw = positions[index]
        is_far = (raw < -_FAR_LOG) | (raw > (_FAR_LOGIT if is_proportion(variable.node) else _FAR_LOG))
        if is_far.any():
            pushed[index] = np.where(is_far, 4 * raw, raw)
            names.append(variable.name)
    failures = sum(not np.isfinite(target.function(x)[0]) for x in pushed.T.copy()) if names else 0
    return names if failures > 1 else []


def digits_of_unknown(model: Model, variable: Random, raw: Array, values: Mapping[str, Array]) -> Array:
    """An unknown's log or logit, from its sampled coordinates, by PyMC's transform taken in logs."""
    if variable.event_dims:
        return _simplex_logits(np.concatenate([raw, -raw.sum(axis=-2, keepdims=True)], axis=-2))
    batch = batch_of(raw.shape[-1])
    translated = Translated(
        variable, batched(model, {name: values[name] for name in variable.parents}, batch), (batch,)
    )
    bounds = [
        pt.as_tensor(b) for b in bounds_of(translated.transform, translated.rv.owner.inputs) if b is not None
    ]
    lower, *uppers = (np.moveaxis(np.broadcast_to(b, np.roll(raw.shape, 1)), 0, -1) for b in evaluate(bounds))
    if not uppers:
        return np.logaddexp(np.log(lower), raw)

    def log_between(start: Array, end: Array) -> Array:
        return np.logaddexp(np.log(start), np.log(end) + raw) - np.logaddexp(0, raw)

    log = log_between(lower, uppers[0])
    return log - log_between(1 - lower, 1 - uppers[0]) if is_proportion(variable.node) else log


def draw_digits(translated: Translated, rng: np.random.Generator) -> Array | None:
    """A draw made on the log or logit scale, (*dims, batch). None if the family has no such method."""
    variable, node = translated.variable, translated.rv.owner
    match variable.family.name, node.inputs[2:]:
        case "Gamma", (shape, scale):
            digits = _log_gamma(shape, translated) + pt.log(scale)
        case "InverseGamma", (shape, scale):
            digits = pt.log(scale) - _log_gamma(shape, translated)
        case "Beta", (alpha, beta):
            digits = _log_gamma(alpha, translated) - _log_gamma(beta, translated)
        case "Dirichlet", (concentration,):
            digits = _log_gamma(concentration, translated)
        case "LogNormal", (mu, sigma):
            digits = pm.Normal.dist(mu, sigma, size=_size(translated))
        case _:
            return None
    (drawn,) = evaluate(
        [Labelled(digits, translated.value_dims).aligned((*variable.dims, *translated.extra))], rng
    )
    return _simplex_logits(drawn) if variable.event_dims else drawn


def _log_gamma(shape: Tensor, translated: Translated) -> Tensor:
    """Gamma(shape) is distributed as Gamma(shape + 1) * Uniform ** (1 / shape)."""
    size = _size(translated)
    return pt.log(pm.Gamma.dist(shape + 1, 1, size=size)) - pm.Exponential.dist(1, size=size) / shape


def _size(translated: Translated) -> list[Tensor]:
    return [*map(translated.translate.length, translated.value_dims)]


def _simplex_logits(log_weights: Array) -> Array:
    """Each weight against the sum of the others, along the axis before the draws."""
    is_largest = np.arange(log_weights.shape[-2])[:, None] == log_weights.argmax(axis=-2, keepdims=True)
    logs = log_weights - logsumexp(log_weights, axis=-2, keepdims=True)
    rest = logsumexp(np.where(is_largest, -np.inf, logs), axis=-2, keepdims=True)
    return logs - np.where(is_largest, rest, np.log1p(-np.exp(logs)))
