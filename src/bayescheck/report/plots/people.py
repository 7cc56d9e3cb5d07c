"""A yes-or-no test as natural frequencies: what happens to 1,000 people."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bayescheck.errors import BadInput
from bayescheck.graph import Array
from bayescheck.model import Model, Random
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.report.plots.canvas import Panel, caption, literal

_ROWS, _COLUMNS = 20, 50
_PEOPLE = _ROWS * _COLUMNS
# Strong colours for the result that was seen, and pale ones for the other.
_COLOURS = ("#b2182b", "#333333", "#f4b6a8", "#dddddd")


def is_yes_no_test(model: Model) -> bool:
    """Whether one unknown with two values is judged by one Bernoulli observation."""
    if len(model.unknowns) != 1 or len(model.observed) != 1 or model.requirements:
        return False
    (state,), (test,) = model.unknowns, model.observed
    is_single = not state.dims and not test.dims and not test.missing_count
    return is_single and test.family.binary and len(_states(state)) == 2


def _states(state: Random) -> dict[str, float]:
    """The unknown's values by name, the one that is tested for first."""
    if state.family.binary:
        return {state.name: 1, f"not {state.name}": 0}
    dim = state.labels
    return {} if dim is None else dict(zip(map(str, dim.labels), dim.values, strict=True))


def expected_people(model: Model) -> Array:
    """Of 1,000 people, how many have each result (the one seen first) and each state, (2, 2)."""
    (state,), (test,) = model.unknowns, model.observed
    assert test.observed is not None
    values = {state.name: np.array(list(_states(state).values()), float)}
    models = [model, model.with_observations({test.name: 1 - test.observed})]
    return _PEOPLE * np.exp([LogJoint.of(prepare(each))(values) for each in models])


def people_panel(model: Model) -> Panel:
    if not is_yes_no_test(model):
        raise BadInput(
            "counts of people need one unknown with two values and one Bernoulli observation of it.",
            hint="`bayescheck new positive_test` writes such a model.",
        )
    return Panel(partial(_draw, model), 3.7, wide=True)


def _draw(model: Model, axes: Axes) -> None:
    (state,), (test,) = model.unknowns, model.observed
    expected, states = expected_people(model).ravel(), list(_states(state))
    results = [test.name, f"not {test.name}"][:: 1 if test.observed else -1]
    ends = np.round(np.cumsum(expected)).astype(int)
    groups = zip(np.split(np.arange(_PEOPLE), ends[:-1]), expected, _COLOURS, strict=True)
    for index, (people, count, colour) in enumerate(groups):
        label = f"{_count(count)} {literal(states[index % 2], 20)}, {literal(results[index // 2], 20)}"
        axes.plot(people // _ROWS, -(people % _ROWS), "o", markersize=5.5, color=colour, label=label)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=9)
    axes.set(xlim=(-1, _COLUMNS), ylim=(-_ROWS, 1))
    axes.set_axis_off()
    seen, whom = expected[:2].sum(), " people" if state.family.binary else ""
    caption(
        axes,
        f"Per 1,000{whom}: {_count(seen)} {results[0]}, "
        f"and of those {_count(expected[0])} {states[0]} ({expected[0] / seen * 100:.3g}%)",
    )


def _count(people: float) -> str:
    return f"{people:.1f}".removesuffix(".0") if people >= 1 else f"{people:.2g}"
