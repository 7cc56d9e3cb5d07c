"""Find the priors that the data is far from, which is usually a slip of scale.

If the data came from the model, a posterior draw and the data are together a draw from the prior. Both tests
rest on that alone, so their false-alarm rates hold for any model:

- The data overcame the prior: the posterior median is in the prior's far tail. A draw falls in tails of mass
  p with chance p, so by Markov's inequality half the posterior does with chance at most 2p.
- The prior overcame the data: moving the unknown away from a draw, by steps chosen without the data, makes
  the data far likelier. The mean likelihood ratio of those steps has an expectation of at most 1, so it
  passes 1 / p with chance at most p, and does so at over half of several draws with chance at most 2p.

Each test shares p among all the cells that are tried.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logsumexp

from bayescheck.checks.outcome import Finding
from bayescheck.graph import Array, Constant, Variable, cell_count, substitute, widest
from bayescheck.model import Random
from bayescheck.numeric.densities import LogJoint, cell_log_densities
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.simulate import draw_variable
from bayescheck.results.fit import Fit

CONFLICT = "prior and data"
FAR_APART = "The prior and the data are far apart"

_P = 0.001
"""So a model whose data is typical of its prior gets a remark at most 4 times in 1,000."""
_LEAST_DROP = 3
"""In log density. A flat prior has tails too, and a rate of 1 in 10,000 does not contradict it."""
_PRIOR_DRAWS = 4_000
_STEPS = np.outer([-1, 1], 2.0 ** np.arange(-3, 15)).ravel()
_FACTORS = 2.0 ** np.array([-10, -7, -5, -3, -2, -1, 1, 2, 3, 5, 7, 10])
_DRAWS = 5
_MOST_MOVED_APART = 30
_MOST_CELLS = 5_000_000
_MOST_TRIED = 50
_MOST_NAMED = 3


@np.errstate(all="ignore")
def conflict_finding(fit: Fit) -> Finding | None:
    """A remark that names the unknowns whose stated prior the data contradicts."""
    model = fit.prepared
    if not fit.posterior.reliable or not model.observed:
        return None
    stated = [
        v
        for v in model.unknowns
        if not (v.parents or v.discrete or v.event_dims or v.name in model.restricted)
        if v.is_proper and v.name in fit.model.random and fit.model.random[v.name].observed is None
    ][:_MOST_TRIED]
    found = [(v, text) for v in stated if (text := _conflict(fit, v, len(stated)))]
    if not found:
        return None
    texts = [text for _, text in found[:_MOST_NAMED]]
    if others := [f"`{v.name}`" for v, _ in found[_MOST_NAMED:]]:
        texts.append(f"Likewise {', '.join(others)}.")
    advice = (
        "Check the units of the data and the scale of the prior; `fit --prior-only` shows what it expects."
    )
    return Finding(None, CONFLICT, " ".join([f"{FAR_APART}.", *texts]), advice, variable=found[0][0].name)


def _rough(x: float, width: float) -> str:
    """The number to the digits that tell places within `width` apart, and at least two."""
    digits = 2 + max(0, math.ceil(math.log10(abs(x) / width)) - 1) if 0 < width < abs(x) < math.inf else 2
    return f"{float(f'{x:.{digits}g}'):.12g}"


def _conflict(fit: Fit, variable: Random, among: int) -> str:
    size, figures = cell_count(variable.dims), fit.figures[variable.name]
    count = int(np.clip(_MOST_CELLS // 10 // among // size, 100, _PRIOR_DRAWS))
    draws = draw_variable(variable, {}, fit.settings.rng("conflict"), count).reshape(size, -1)
    low, first, centre, third, high = np.quantile(draws, [0.025, 0.25, 0.5, 0.75, 0.975], axis=1)
    median = figures.columns["median"]
    lower, upper = figures.columns["lower"], figures.columns["upper"]
    # A posterior that is well inside the prior, and far narrower, owes little to it.
    if np.all((low < lower) & (upper < high) & (upper - lower < third - first)):
        return ""
    pull = _pull(fit, variable, third - first, among)
    cell = pull[0] if pull else _in_far_tail(variable, median, centre, _P / among / size)
    if cell is None:
        return ""
    rough = partial(_rough, width=max(high[cell] - low[cell], abs(median[cell] - centre[cell])))
    prior = f"The prior of `{figures.keys[cell]}` lies from about {rough(low[cell])} to {rough(high[cell])}"
    if pull:
        target = _rough(pull[1], abs(pull[1] - median[cell]))
        return f"{prior}, and holds it at {rough(median[cell])}; the data pulls it towards {target}."
    return f"{prior}, but its posterior is near {rough(median[cell])}."


def _in_far_tail(variable: Random, median: Array, centre: Array, mass: float) -> int | None:
    """The cell whose median is furthest into the prior's tails, if it is in those of this mass."""
    shape = tuple(map(len, variable.dims))
    logs = cell_log_densities(variable, {variable.name: np.stack([centre, median], -1).reshape(*shape, 2)})
    is_low = (logs[..., 0] - logs[..., -1]).ravel() > _LEAST_DROP
    if not is_low.any():
        return None
    at, (lower, upper) = Constant(median.reshape(shape), variable.dims), variable.distribution.bounds
    sides = [variable.distribution.log_mass(*ends) for ends in ((lower, at), (at, upper))]
    tails = [np.broadcast_to(evaluate(x, {}, variable.dims)[..., 0], shape) for x in sides if x is not None]
    if not tails:
        return None
    # A tail that is too thin for floats has no log.
    tail = np.where(is_low, np.nan_to_num(np.minimum(*tails).ravel(), nan=-np.inf), 0)
    return int(tail.argmin()) if tail.min() < math.log(mass / 2) else None


def _pull(fit: Fit, variable: Random, spread: Array, among: int) -> tuple[int, float] | None:
    """A cell that the data would have elsewhere, and roughly where. A large plate is moved as one."""
    model, draws, size = fit.prepared, fit.posterior.draws, len(spread)
    children = [v for v in (*model.unknowns, *model.observed) if variable.name in v.parents]
    if any(v.is_potential or v.name in model.restricted for v in children):
        return None
    cost = widest(x for child in children for x in child.inputs) * (len(_STEPS) + len(_FACTORS))
    room = _MOST_CELLS // among // cost
    moved = np.eye(size, dtype=bool) if size <= min(room, _MOST_MOVED_APART) else np.ones((1, size), bool)
    if not (count := min(_DRAWS, room // len(moved))):
        return None
    # Steps may leave the prior's support, on which the node's own span would let the densities rely.
    free = {variable.name: Variable(variable.name, variable.dims)}
    freed = [replace(v, distribution=v.distribution.mapped(lambda x: substitute(x, free))) for v in children]
    likelihood, gains, targets = LogJoint(freed), [], []
    for state in _states(fit, children, np.arange(count) * draws.count // count):
        here = state[variable.name].reshape(size, 1)
        steps = np.hstack([here, here + spread[:, None] * _STEPS, here * _FACTORS])
        tried = np.where(moved.T[..., None], steps[:, None], here[..., None])  # (cells, moves, steps)
        shape = (*map(len, variable.dims), -1)
        logs = likelihood(state | {variable.name: tried.reshape(shape)})
        logs = np.broadcast_to(logs, tried[0].size).reshape(len(moved), -1)
        gains.append(logsumexp(logs[:, 1:], axis=1) - math.log(logs[0, 1:].size) - logs[:, 0])
        targets.append(steps[moved.argmax(axis=1), logs.argmax(axis=1)])
    gain = np.nan_to_num(np.quantile(gains, 0.5, axis=0, method="lower"), nan=0, posinf=0)
    if gain.max() <= math.log(among * len(moved) / _P):
        return None
    return int(gain.argmax()), float(np.median(targets, axis=0)[gain.argmax()])


def _states(fit: Fit, children: list[Random], picks: Array) -> Iterator[dict[str, Array]]:
    read = {name for child in children for name in (child.name, *child.parents)}
    names = [variable.name for variable in fit.prepared.unknowns if variable.name in read]
    for pick in picks:
        yield {name: np.asarray(fit.posterior.draws.values[name][..., [pick]], float) for name in names}
