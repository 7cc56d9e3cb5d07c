"""Find the Beta prior that states a belief."""

import ast
from collections.abc import Callable

import numpy as np
from scipy.special import betainc, betaincc, btdtrib

from bayescheck.frontends.spec.binding.expressions import Binder
from bayescheck.graph import Constant, Expression, merged_dims, variables_in
from bayescheck.numeric.evaluate import constant_value

BELIEF_KEYWORDS = ("interval", "mode", "above", "below", "mass")
_USAGE = (
    "Write `Beta(interval=[0.75, 0.95], mass=0.95)` or `Beta(mode=0.9, above=0.75, mass=0.8)` (or `below=`)."
)


def beta_from_belief(
    name: str, given: dict[str, ast.expr], binder: Binder
) -> tuple[dict[str, Expression], str]:
    """The shapes that meet the belief, and how to show them."""
    nodes = {"mass": ast.Constant(0.95), **given}
    if isinstance(interval := nodes.get("interval"), ast.List | ast.Tuple) and len(interval.elts) == 2:
        nodes["lower"], nodes["upper"] = interval.elts
        del nodes["interval"]
    if set(nodes) - {"mass"} not in ({"lower", "upper"}, {"mode", "above"}, {"mode", "below"}):
        raise binder.refuse(f"the belief about `{name}` is incomplete or mixed.", _USAGE)
    stated = {key: binder.gaps.filled(binder.number(node)) for key, node in nodes.items()}
    if variables_in(*stated.values()):
        raise binder.refuse(f"the belief about `{name}` must be in numbers or data, not random variables.")
    dims = merged_dims(*(expression.dims for expression in stated.values()))
    solve = np.vectorize(_central if "lower" in stated else _peaked, otypes=[float, float])
    with np.errstate(all="ignore"):
        alpha, beta = solve(**{key: constant_value(expression, dims) for key, expression in stated.items()})
    is_gap = np.any([binder.gaps.cells(expression, dims) for expression in stated.values()], axis=0)
    if (np.isnan(alpha) & ~is_gap).any() or not set(dims) <= set(binder.along):
        hint = (
            "Its figures lie between 0 and 1, an interval rises, and the mode is on the side of the bound "
            "that gets `mass`, which must be more than a flat prior would put there."
        )
        raise binder.refuse(f"no Beta prior meets the belief about `{name}`.", hint)
    forms = [f"Beta({a:.4g}, {b:.4g})" for a, b in zip(alpha[~is_gap][:7], beta[~is_gap][:7], strict=True)]
    shapes = {
        key: binder.gaps.filled(Constant(np.where(is_gap, np.nan, shape), dims))
        for key, shape in {"alpha": alpha, "beta": beta}.items()
    }
    return shapes, ", ".join(forms[:6] + ["..."] * (len(forms) > 6))


def _central(lower: float, upper: float, mass: float) -> tuple[float, float]:
    """The shapes that put `mass` in the interval, with equal tails on each side."""
    if not (0 < lower < upper < 1 and 0 < mass < 1):
        return np.nan, np.nan
    tail = (1 - mass) / 2
    alpha = _last_root(lambda alpha: tail - betaincc(alpha, btdtrib(alpha, tail, lower), upper))
    return alpha, btdtrib(alpha, tail, lower)


def _peaked(mode: float, mass: float, above: float = 0, below: float = 1) -> tuple[float, float]:
    if not (0 <= above <= mode <= below <= 1 and 0 < mass < 1):
        return np.nan, np.nan

    def shapes(strength: float) -> tuple[float, float]:
        return 1 + mode * strength, 1 + (1 - mode) * strength

    return shapes(_last_root(lambda s: betainc(*shapes(s), below) - betainc(*shapes(s), above) - mass))


def _last_root(excess: Callable[..., np.ndarray]) -> float:
    """Where `excess` last rises through zero on the positive line, or NaN."""
    low, high = 1e-6, 1e12
    for _ in range(10):
        points = np.geomspace(low, high, 65)
        values = excess(points)
        rises = np.flatnonzero((values[:-1] <= 0) & (values[1:] > 0))
        if not rises.size:
            return np.nan if high > 1.001 * low else low
        low, high = points[rises[-1] : rises[-1] + 2]
    return low
