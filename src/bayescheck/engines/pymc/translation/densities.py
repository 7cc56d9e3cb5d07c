"""PyMC's log density of each statement, cell by cell."""

from collections.abc import Mapping
from functools import reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayescheck.distributions.constraints import Correlations, ZeroSum
from bayescheck.distributions.ordered import Ordered
from bayescheck.engines.pymc.internals import CheckParameterValue, conjuncts, toposort
from bayescheck.engines.pymc.translation.compiling import evaluate
from bayescheck.engines.pymc.translation.distributions import Translated, unsupported
from bayescheck.engines.pymc.translation.matrices import correlations, log_volume
from bayescheck.engines.pymc.translation.supports import with_own_supports
from bayescheck.engines.pymc.translation.tensors import (
    Labelled,
    Tensor,
    Translator,
    batch_of,
    batched,
    elementwise,
    number,
    shared,
)
from bayescheck.graph import Array
from bayescheck.model import Model, Random, Requirement

IMPOSSIBLE = number(-np.inf)


def log_densities(variable: Random, translate: Translator) -> Labelled:
    """PyMC's log density in each cell of the plate, times its count."""
    if variable.own_density is not None:
        return translate(variable.own_density)
    expression = variable.value
    value = translate(expression)
    translated = Translated(variable, translate, value.others(variable.dims))
    if translated.label_dim is None:
        tensor = translate.repeated(value, translated.value_dims[len(translated.dims) :]).aligned(
            translated.value_dims
        )
    else:
        position, found = translate.position_of(translated.label_dim, expression)
        if found is not None:
            position = elementwise(lambda *pair: pt.switch(*pair, -1), found, position)
        # In full, because PyMC's lookup forgets along which axes it only broadcasts.
        tensor = translate.full(position, translated.dims)
    densities = Labelled.squeezed(_logp(translated, tensor), translated.dims)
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
    model = with_own_supports(model)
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


def factor_logp(translated: Translated, factor: Tensor) -> Tensor:
    """The log density of an LKJCorr's Cholesky factor. PyMC's own takes just one `eta`."""
    size = len(translated.variable.dims[-1])

    def one(own: Tensor, eta: Tensor) -> Tensor:
        return _mended(pm.LKJCorr.logp(own, size, eta), [own, eta])

    return pt.vectorize(one, "(n,n),()->()")(factor, translated.call[1]["eta"])


def _logp(translated: Translated, value: Tensor) -> Tensor:
    support, value = translated.variable.support, translated.at_bounds(value)
    if isinstance(support, Correlations):
        factor, size = pt.linalg.cholesky(value), len(support.dim)
        is_valid = (abs(correlations(factor, size) - value) < 1e-6).all((-2, -1))
        return pt.switch(is_valid, factor_logp(translated, factor) - log_volume(factor, size), IMPOSSIBLE)
    if isinstance(support, ZeroSum):  # PyMC's tolerance for the sum takes no account of the units.
        mean = value.mean(-1, keepdims=True)
        value = pt.switch(abs(mean) <= 1e-6 * abs(value).mean(-1, keepdims=True), value - mean, value)
    try:
        density = pm.logp(translated.rv, value, warn_rvs=False)
    except (NotImplementedError, TypeError) as error:
        raise unsupported(translated.variable) from error
    density = _mended(density, [*translated.rv.owner.inputs, value])
    if not isinstance(distribution := translated.variable.distribution, Ordered):
        return density
    # The normaliser is a constant, so taking ours cannot move the posterior.
    log_chance = translated.translate(distribution.log_chance).aligned(translated.dims)
    return pt.switch((value[..., 1:] >= value[..., :-1]).all(-1), density.sum(-1) - log_chance, IMPOSSIBLE)


def _mended(density: Tensor, inputs: list[Tensor]) -> Tensor:
    """Make a parameter that is not valid cost its own cell, and keep the digits of an upper tail.

    PyMC's check of a parameter would fail the whole batch.
    """
    new: dict[Tensor, Tensor] = {}
    for node in toposort([density], blockers=inputs):
        operands: list[Tensor] = [new.get(operand, operand) for operand in node.inputs]
        if isinstance(node.op, CheckParameterValue):
            checked, condition = operands
            by_cell = [c.all(-1) if c.ndim > checked.ndim else c for c in conjuncts(condition)]
            new[node.out] = pt.switch(reduce(pt.and_, by_cell), checked, IMPOSSIBLE)
        elif node.op == pt.log and (log_cdf := _log_cdf(*operands)) is not None:
            new[node.out] = log_cdf
        elif operands != node.inputs:
            new.update(zip(node.outputs, node.op.make_node(*operands).outputs, strict=True))
    return new.get(density, density)


def _log_cdf(cdf: Tensor) -> Tensor | None:
    """The log of an incomplete gamma or beta function, from its complement where it is near 1.

    PyMC truncates and censors by 1 minus such a function, of which nothing is left in a tail of 1e-16.
    """
    op = cdf.owner and cdf.owner.op
    if op in (pt.gammainc, pt.gammaincc):
        complement = (pt.gammaincc if op == pt.gammainc else pt.gammainc)(*cdf.owner.inputs)
        return pt.switch(cdf > 0.5, pt.log1p(-complement), pt.log(cdf))
    if op == pt.betainc:
        a, b, x = cdf.owner.inputs
        is_high = x > a / (a + b)
        tail = pt.betainc(pt.switch(is_high, b, a), pt.switch(is_high, a, b), pt.switch(is_high, 1 - x, x))
        return pt.switch(is_high, pt.log1p(-tail), pt.log(tail))
    return None
