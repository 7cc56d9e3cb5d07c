"""Read a PyMC random variable as one of our distributions, in the form that its author probably wrote."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions.mixture import _HurdleRV
from pytensor.graph.traversal import ancestors
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.type import RandomType

from bayescheck.distributions import FAMILIES, Distribution, Truncated
from bayescheck.distributions.censored import Censored
from bayescheck.distributions.constraints import cell_of
from bayescheck.distributions.mixture import MOST_COMPONENTS, Mixture
from bayescheck.distributions.zeros import Hurdle, ZeroInflated
from bayescheck.frontends.pymc.arithmetic import literal, reciprocal
from bayescheck.frontends.pymc.axes import Axes, onto
from bayescheck.frontends.pymc.interpreter import Tensor, Unreadable, expansion, name_of
from bayescheck.frontends.pymc.ordinal import ordinal_parts
from bayescheck.frontends.pymc.tensors import UNCHANGED, Reader
from bayescheck.graph import Constant, Dim, Expression, is_number, operands_of
from bayescheck.graph.traversal import fixed_value

type Arguments = dict[str, Expression]

_PARAMETERS = {
    "Bernoulli": "p",
    "Beta": "alpha beta",
    "BetaBinomial": "n alpha beta",
    "Binomial": "n p",
    "Categorical": "p",
    "Cauchy": "alpha beta",
    "Dirichlet": "a",
    "DirichletMultinomial": "n a",
    "DiscreteUniform": "lower upper",
    "Exponential": "scale",
    "Flat": "",
    "Gamma": "alpha scale",
    "Geometric": "p",
    "Gumbel": "mu beta",
    "HalfCauchy": "beta",
    "HalfFlat": "",
    "HalfNormal": "shift sigma",
    "HalfStudentT": "nu sigma",
    "HyperGeometric": "k failures n",
    "InverseGamma": "alpha beta",
    "Laplace": "mu b",
    "LogNormal": "mu sigma",
    "Logistic": "mu s",
    "Multinomial": "n p",
    "MvNormal": "mu cov",
    "MvStudentT": "nu mu scale",
    "NegativeBinomial": "n p",
    "Normal": "mu sigma",
    "Pareto": "alpha m",
    "Poisson": "mu",
    "SkewNormal": "mu sigma alpha",
    "StudentT": "nu mu sigma",
    "Triangular": "lower c upper",
    "TruncatedNormal": "mu sigma lower upper",
    "Uniform": "lower upper",
    "VonMises": "mu kappa",
    "Wald": "mu lam alpha",
    "Weibull": "alpha beta",
    "ZeroSumNormal": "sigma shape",
}
"""The inputs of each op, which are not always the parameters of its class."""
_NAMES = {getattr(pm, name).rv_type: name for name in _PARAMETERS}
SHIFTED = ("Normal", "StudentT", "Laplace", "Logistic", "MvNormal", "MvStudentT")
"""The families in which adding to `mu` adds to the value."""
_WITH_ZEROS = {
    ZeroInflated: ("Poisson", "Binomial", "NegativeBinomial"),
    Hurdle: ("Poisson", "NegativeBinomial", "Gamma", "LogNormal"),
}


def unwrapped(draw: Tensor, axes: Axes = ()) -> tuple[Tensor, Axes]:
    """The node of the distribution itself, with the axes in its order: `pymc.dims` may transpose it."""
    while True:
        if (node := draw.owner) is None:
            raise Unreadable("some of its cells are not random")
        if isinstance(node.op, DimShuffle) and node.op.is_transpose:
            axes = tuple(axes[at] for at in np.argsort(node.op.new_order)) if axes else ()
        elif getattr(node.op, "inline_logprob", False) and type(node.op).__module__ == "abc":
            # A CustomDist that only calls another distribution.
            inner = (expansion(node) or [])[draw.index]
            if not hasattr(inner.owner.op, "ndim_supp"):
                return draw, axes
            draw = inner
            continue
        elif not isinstance(node.op, UNCHANGED):
            return draw, axes
        draw = node.inputs[0]


def distribution_of(reader: Reader, draw: Tensor, axes: Axes) -> Distribution:
    """`axes` are those of its value."""
    draw, axes = unwrapped(draw, axes)
    op, inputs = draw.owner.op, draw.owner.inputs
    if isinstance(op, pm.Truncated.rv_type):
        inner = distribution_of(reader, op.base_rv_op.make_node(*inputs[:-2]).default_output(), axes)
        return _bounded(Truncated.of, inner, *(onto(reader(x), axes) for x in inputs[-2:]))
    if isinstance(op, pm.Censored.rv_type):
        inner = distribution_of(reader, inputs[0], axes)
        return _bounded(Censored.of, inner, *(onto(reader(x), axes) for x in inputs[1:]))
    if isinstance(op, pm.Mixture.rv_type | _HurdleRV):
        return _mixture(reader, draw, axes)
    if name_of(op) in ("Add", "Mul"):
        return _moved(reader, draw, axes)
    if name_of(op) == "LogitNormal":
        mu, sigma = (onto(reader(x), axes) for x in inputs[1:3])
        return member("LogitNormal", {"mu": mu, "sigma": sigma})
    if (name := _NAMES.get(type(op))) is None:
        raise Unreadable(f"we have no distribution like {name_of(op)}")
    given = dict(zip(_PARAMETERS[name].split(), op.dist_params(draw.owner), strict=True))
    if name == "TruncatedNormal":
        mu, sigma, *bounds = (onto(reader(x), axes) for x in given.values())
        return _bounded(Truncated.of, member("Normal", {"mu": mu, "sigma": sigma}), *bounds)
    if name == "Categorical":
        return _categorical(reader, given["p"], axes)
    if not op.ndim_supp:
        return member(name, {key: onto(reader(x), axes) for key, x in given.items()})
    if op.ndim_supp > 1 or (dim := axes[-1]) is None:
        raise Unreadable(f"its {name} does not lie along one dim")
    if name == "ZeroSumNormal":
        return member(name, {"sigma": onto(reader(given["sigma"]), axes)}, dim)
    family, arguments, over = FAMILIES[name], {}, None
    for key, x in given.items():
        if key in family.matrix_parameters:
            over, (key, x) = reader.layout.apart(dim, axes), _matrix_as_written(reader, key, x)
            arguments[key] = onto(reader(x), (*axes, over))
        else:
            arguments[key] = onto(reader(x), axes if key in family.vector_parameters else axes[:-1])
    return member(name, arguments, dim, over)


def _moved(reader: Reader, draw: Tensor, axes: Axes) -> Distribution:
    """A draw with something added to it, or multiplied by a scale, as a `dist` function may write it."""
    inputs, is_sum = draw.owner.inputs, name_of(draw.owner.op) == "Add"
    random = [x for x in inputs if any(isinstance(above.type, RandomType) for above in _above(reader, x))]
    inner = distribution_of(reader, random[0], axes) if len(random) == 1 else None
    if inner is None or inner.inner or inner.family.name not in SHIFTED or "mu" not in inner.arguments:
        raise Unreadable("we have no distribution for its arithmetic on draws")
    arguments = dict(inner.arguments)
    for x in (onto(reader(x), axes) for x in inputs if x is not random[0]):
        mu = arguments["mu"]
        if is_sum:
            arguments["mu"] = x if is_number(mu, 0) else x + mu
        elif (key := next((key for key in ("sigma", "b", "s") if key in arguments), None)) is None:
            raise Unreadable(f"we cannot scale its {inner.family.name}")
        else:
            size = reader.arithmetic.size(x)
            arguments[key] = size if is_number(arguments[key], 1) else size * arguments[key]
            arguments["mu"] = mu if is_number(mu, 0) else x * mu
    return replace(inner, arguments=arguments)


def _above(reader: Reader, tensor: Tensor) -> Iterable[Tensor]:
    return ancestors([tensor], blockers=reader.variables)


def _categorical(reader: Reader, p: Tensor, axes: Axes) -> Distribution:
    """Its values are positions, so they are the labels of a dim only if those count from 0."""
    layout, count = reader.layout, reader.shape(p)[-1]
    if (ordinal := ordinal_parts(reader, p)) is not None:
        name, eta, cutpoints = ordinal
        cuts, levels = layout.apart(cutpoints.axes[-1], axes), layout.apart(layout.bare(count), axes)  # type: ignore[arg-type]
        arguments = {"eta": onto(eta, axes), "cutpoints": onto(cutpoints, (*axes, cuts))}
        return member(
            name, arguments | {"sigma": Constant(1)} if name == "OrderedProbit" else arguments, cuts, levels
        )
    own = reader(p).axes[-1]
    is_counted = own is not None and np.array_equal(own.labels, np.arange(count))
    dim = layout.apart(own if own and is_counted else layout.bare(count), axes)
    return member("Categorical", {"p": onto(reader(p), (*axes, dim))}, dim)


def _matrix_as_written(reader: Reader, key: str, matrix: Tensor) -> tuple[str, Tensor]:
    """PyMC turns `tau` and `chol` into a covariance."""
    while matrix.owner and isinstance(matrix.owner.op, DimShuffle) and matrix.owner.op.is_left_expand_dims:
        matrix = matrix.owner.inputs[0]
    name = matrix.owner and name_of(matrix.owner.op)
    if name == "MatrixInverse":
        return "tau", matrix.owner.inputs[0]
    if name == "Dot":
        left, right = matrix.owner.inputs
        is_transpose = right.owner and getattr(right.owner.op, "is_matrix_transpose", False)
        if is_transpose and right.owner.inputs == [left] and reader.is_lower_triangle(left):
            return "chol", left
    return key, matrix


def member(name: str, arguments: Arguments, dim: Dim | None = None, over: Dim | None = None) -> Distribution:
    family, arguments = FAMILIES[name], _as_written(name, dict(arguments))
    form = family.form_for(arguments)
    assert form is not None
    return Distribution(family, {key: arguments[key] for key in form}, dim, over=over).mapped(lambda x: x)


def _as_written(name: str, given: Arguments) -> Arguments:
    """Undo PyMC's conversions, so that conjugate pairs are seen and digits are kept."""
    domains = FAMILIES[name].domains
    if name in ("Gamma", "Exponential"):
        given["beta" if name == "Gamma" else "lam"] = reciprocal(given.pop("scale"))
    if "shift" in given and not is_number(given.pop("shift"), 0):
        raise Unreadable("its HalfNormal is shifted")
    if "failures" in given:
        failures = given.pop("failures")
        total = operands_of(failures, "subtract")
        given["N"] = (
            total[0] if total and total[1].identity == given["k"].identity else _folded(given["k"] + failures)
        )
    precision = "tau" if "tau" in domains else "lam"
    power = operands_of(given["sigma"], "power") if "sigma" in given and precision in domains else ()
    if power and literal(power[1]) == -0.5:
        del given["sigma"]
        given[precision] = power[0]
    if "p" in given and (logit := operands_of(given["p"], "expit")):
        if "logit_p" in domains and name != "Categorical":
            del given["p"]
            given["logit_p"] = logit[0]
        elif name == "NegativeBinomial" and (mean := _mean(given["n"], logit[0])) is not None:
            return {"mu": mean, "alpha": given["n"]}
    return given


def _mean(n: Expression, logit: Expression) -> Expression | None:
    """`mu`, if the logit is log(n) - log(mu)."""
    first, last = operands_of(logit, "subtract") or (Constant(np.nan), logit)
    if n.varies or first.varies:
        is_log = operands_of(first, "log") == (n,)
    else:
        is_log = np.allclose(fixed_value(first - np.log(n)), 0, atol=1e-14)
    return _exp(last) if is_log else None


def _exp(x: Expression) -> Expression:
    inner = operands_of(x, "log")
    return inner[0] if inner else _folded(np.exp(x))


def _folded(x: Any) -> Expression:
    return x if x.varies else Constant(fixed_value(x)[..., 0], x.dims)


def _bounded(
    wrap: Callable[..., Distribution], inner: Distribution, lower: Expression, upper: Expression
) -> Distribution:
    sides = (("lower", lower, -np.inf), ("upper", upper, np.inf))
    if not (bounds := {side: x for side, x, none in sides if not is_number(x, none)}):
        return inner
    if inner.support.mixed or inner.dim or not inner.is_proper or inner.log_tail("log_cdf", lower) is None:
        raise Unreadable(f"we cannot bound a {inner.family.name}")
    return wrap(inner, **bounds)


def _mixture(reader: Reader, draw: Tensor, axes: Axes) -> Distribution:
    _, weights, *components = draw.owner.inputs
    rank, laid = draw.owner.op.ndim_supp, reader(weights)
    plate, event = axes[: len(axes) - rank], axes[len(axes) - rank :]
    if laid.axes[-1] is None or len(laid.axes[-1]) > MOST_COMPONENTS:
        raise Unreadable(f"its Mixture has {len(laid.axes[-1] or '1')} components")
    over = reader.layout.apart(laid.axes[-1], axes)
    w = onto(laid, (*plate, over))
    if len(components) == 2 and _is_zero(reader, components[0]):
        kind = Hurdle if isinstance(draw.owner.op, _HurdleRV) else ZeroInflated
        inner = distribution_of(reader, components[1], axes)
        inner = inner.inner[0] if kind is Hurdle and inner.support.discrete else inner
        if inner.family.name not in _WITH_ZEROS[kind]:
            raise Unreadable(f"we have no {kind.__name__} {inner.family.name}")
        return kind.of(inner, cell_of(w, over, 1))
    if len(components) == 1:
        mixture = Mixture.of(w, over, distribution_of(reader, components[0], (*plate, over, *event)))
    else:
        mixture = Mixture.of(w, over, [distribution_of(reader, x, axes) for x in components])
    kinds = {(type(held.support), held.dim, held.over) for held in mixture.held}
    if len(kinds) > 1 or mixture.support.mixed or not mixture.is_proper:
        raise Unreadable("its Mixture has components of unlike kinds")
    return mixture


def _is_zero(reader: Reader, draw: Tensor) -> bool:
    node = draw.owner
    return isinstance(node.op, pm.DiracDelta.rv_type) and is_number(reader(node.inputs[-1]).expression, 0)
