"""Draw series that read their own past, one step at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescheck.engines.pymc.translation.compiling import evaluate, evaluator
from bayescheck.engines.pymc.translation.distributions import Translated
from bayescheck.engines.pymc.translation.stepwise import Series, Stepwise
from bayescheck.engines.pymc.translation.supports import is_gaps
from bayescheck.engines.pymc.translation.tensors import Labelled, Translator, shared
from bayescheck.errors import NotApplicable
from bayescheck.graph import Array, Dim, Variable, shape_of, walk
from bayescheck.graph.steps import without
from bayescheck.model import Random
from bayescheck.model.loops import time_of


def draw_loop(
    loop: Sequence[Random], translate: Translator, batch: Dim, draw: Callable[[Translated], Array]
) -> dict[str, Array]:
    """Each variable, (*dims, batch), given the other parents in `translate`. Steps with data keep it."""
    wholes = [variable.whole or variable for variable in loop]
    time = time_of(wholes)
    stepwise = Stepwise([replace(v, distribution=v.distribution.unrecorded) for v in wholes], time)
    for node in walk(stepwise.inputs.values()):
        if isinstance(node, Variable) and not set(node.dims) <= set(translate.values[node.name].dims):
            raise NotApplicable(f"PyMC cannot draw `{loop[0].name}` across the gaps in `{node.name}`.")

    # Each array is (time, *dims, batch). A holder takes its steps in turn, so no graph is built twice.
    dims = {name: (*without(source.dims, time), batch) for name, source in stepwise.inputs.items()}
    sources = evaluate([translate(x).aligned((time, *dims[name])) for name, x in stepwise.inputs.items()])
    arrays = {n: np.broadcast_to(x, shape_of((time, *dims[n]))) for n, x in zip(dims, sources, strict=True)}
    series = {key: np.zeros(shape_of((time, *now.dims, batch))) for key, now in stepwise.now.items()}
    lags = dict.fromkeys(arrays, 0)
    for name, (key, lag) in (stepwise.pasts | {x.name: (key, 0) for key, x in stepwise.now.items()}).items():
        arrays[name], lags[name], dims[name] = series[key], lag, (*stepwise.now[key].dims, batch)
    inner = Translator({name: Labelled(shared(array[0]), dims[name]) for name, array in arrays.items()})

    rules: dict[Series, Callable[[], Array | list[Array]]] = {
        key: partial(draw, Translated(rule, inner, (batch,)))
        if isinstance(rule, Random)
        else evaluator([inner(rule).aligned((*stepwise.now[key].dims, batch))])
        for key, rule in stepwise.rules.items()
    }
    is_open = {key: np.ones((len(time), 1), bool) for key in series}
    for whole in wholes:
        if whole.observed is not None:
            axis = whole.dims.index(time)
            series[whole.name][:] = np.moveaxis(np.nan_to_num(whole.observed), axis, 0)[..., None]
            is_open[whole.name] = np.moveaxis(whole.is_missing, axis, 0)[..., None]
    for at in range(len(time)):
        for key in (key for key in rules if is_open[key][at].any()):
            # Before the first step, the first stands in, and is not read.
            for name, array in arrays.items():
                inner.values[name].tensor.set_value(array[max(at - lags[name], 0)], borrow=True)
            np.copyto(series[key][at], rules[key](), where=is_open[key][at])

    drawn = {}
    for variable, whole in zip(loop, wholes, strict=True):
        cells = np.moveaxis(series[whole.name], 0, whole.dims.index(time))
        cells = cells[whole.is_missing] if is_gaps(variable) else cells
        drawn[variable.name] = cells.reshape(shape_of((*variable.dims, batch)))
    return drawn
