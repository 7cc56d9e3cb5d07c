"""What `from_pymc` reads has the log density that PyMC itself computes."""

import pickle

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py
from scipy import stats

import bayescheck as bc
from bayescheck.frontends.pymc import arithmetic, distributions, restrictions
from bayescheck.frontends.pymc.interpreter import IN_PYTHON
from bayescheck.graph import Variable
from bayescheck.graph.gradients import gradients
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.evaluate import evaluate

transforms = pm.distributions.transforms
RNG = np.random.default_rng(0)
X, Y, GROUP, COUNT = RNG.normal(size=6), RNG.normal(size=6), np.array([2, 0, 1, 1, 0, 2]), np.arange(6)
COORDS = {"group": list("abc"), "year": [2001, 2003, 2007], "row": range(6)}


def built(write):
    with pm.Model(coords=COORDS) as model:
        write()
    return model


def parameters():
    s, t = pm.HalfNormal("s", tau=2), pm.Gamma("t", 3, 2)
    pm.StudentT("y", 3, 0, lam=t, observed=Y)
    pm.NegativeBinomial("n", mu=s, alpha=t, observed=COUNT)
    pm.HurdlePoisson("h", pm.Beta("p", mu=0.3, sigma=0.1), s, observed=COUNT)
    pm.Censored("c", pm.Weibull.dist(t, s), lower=None, upper=5, observed=np.minimum(COUNT + 1, 5))


def indexing():
    a, b = pm.Normal("a", dims=("group", "year")), pm.Normal("b", shape=(3, 2))
    own = a[pm.Data("g", GROUP, dims="row"), GROUP[::-1]] + a.T[GROUP].sum(-1) + b.ravel()[::-1]
    outer = b[:, 0][:, None] - b[:, 1][None, :]
    pm.Normal("y", own + (outer @ pt.concatenate([[0], b[1:, 0]]))[GROUP] * X, observed=Y, dims="row")


def latent_labels():
    z = pm.Categorical("z", pm.Dirichlet("w", np.ones(3), dims="year"), dims="row")
    pm.Normal("y", pm.Normal("mu", dims="year")[z] + pm.Normal("nu", dims="group")[z - 3], observed=Y)


def named_dims():
    a = pmd.Normal("a", 0, 1, dims=("group",))
    mu = pmd.Normal("b", a, pmd.HalfNormal("s", 1), dims=("year", "group")).mean("year")
    pmd.Normal(
        "y", mu.isel(group=pmd.Data("g", GROUP, dims="row")), observed=pmd.as_xtensor(Y, dims=("row",))
    )


def series():
    s, start = pm.HalfNormal("s"), pm.Normal.dist(0, 2)
    pm.Normal("y", pm.GaussianRandomWalk("w", 0.1, s, init_dist=start, dims="row"), observed=Y)
    pm.AR("ar", pm.Normal("rho", shape=3), s, constant=True, init_dist=start, observed=X)


def scanned():
    start, rate = pt.as_tensor(np.float64(1)), pm.HalfNormal("rate")
    level = pytensor.scan(
        lambda x, past, r: pt.tanh(r * past) + x, pt.as_tensor(X), start, rate, return_updates=False
    )
    pm.Normal("y", level, observed=Y)


def vectors():
    mean = pm.ZeroSumNormal("mean", dims="group")
    pm.MvNormal("y", mean, tau=np.eye(3) * pm.Gamma("t", 2, 2), observed=Y.reshape(2, 3))
    pm.OrderedLogistic("grade", mean[0] * X, np.array([-1, 0.5]) + pm.Normal("shift"), observed=GROUP)


def unknown_densities():
    k = pm.Kumaraswamy("k", 2, 3)
    pm.CustomDist("y", pt.arctan(k), logp=lambda value, m: -pt.abs(value - m), observed=Y)


@pytest.mark.parametrize(
    "write", [parameters, indexing, latent_labels, named_dims, series, scanned, vectors, unknown_densities]
)
def test_the_log_density_is_that_of_pymc(write):
    original = built(write)
    model = bc.from_pymc(original)
    assert bool(model.shared) == (write is unknown_densities)
    rng, point = np.random.default_rng(1), {}
    shapes = {x.name: tuple(map(len, model.random[x.name].dims)) for x in original.free_RVs}
    for rv in original.free_RVs:
        value, shape = original.rvs_to_values[rv], shapes[rv.name]
        is_shorter = value.name.endswith(("simplex__", "zerosum__"))
        shape = (*shape[:-1], shape[-1] - 1) if is_shorter else shape
        point[value] = rng.integers(3, size=shape) if value.dtype == "int64" else rng.normal(size=shape)
    outputs = [original.logp(jacobian=False), *original.replace_rvs_by_values(original.free_RVs)]
    with pytensor.config.change_flags(cxx=""):
        theirs, *natural = pytensor.function(list(point), outputs, mode=IN_PYTHON)(*point.values())
    values = {
        rv.name: np.asarray(x, float)[..., None] for rv, x in zip(original.free_RVs, natural, strict=True)
    }
    assert LogJoint.of(prepare(model))(values) == pytest.approx(float(theirs), rel=1e-10)
    if not model.shared:
        assert LogJoint.of(prepare(bc.parse(model.to_yaml())))(values) == pytest.approx(
            float(theirs), rel=1e-10
        )


def test_a_conjugate_model_gets_its_exact_answer_under_its_own_names():
    with pm.Model(coords=COORDS) as original, pm.Model("site"):
        pm.Poisson("y", pm.Gamma("rate", 2, pm.Data("prior", 49.0), dims="group")[GROUP], observed=COUNT)
        pm.Normal("other", shape=3)
    idata = bc.fit(original, seed=1)
    assert bc.summary(idata).loc["site::rate[a]", "form"] == "Gamma(7, 51)"
    assert idata["posterior"]["site::other"].dims[2:] == ("site::other_dim_0",)
    changed = bc.from_pymc(original).with_data(**{"site::prior": 1})
    assert bc.summary(bc.fit(changed)).loc["site::rate[a]", "form"] == "Gamma(7, 3)"
    assert original["site::prior"].get_value() == 49


def test_a_transform_that_restricts_is_part_of_the_model():
    model = built(lambda: pm.Normal("x", 1, 2, transform=transforms.log))
    assert bc.summary(bc.fit(model)).loc["x", "mean"] == pytest.approx(
        stats.truncnorm(-0.5, np.inf, 1, 2).mean(), 1e-4
    )


def test_a_cholesky_factor_is_read_as_its_sds_and_correlations():
    model = bc.from_pymc(built(lambda: pm.LKJCholeskyCov("chol", 2, 3, pm.Exponential.dist(1))))
    assert [x.family.name for x in model.random.values()] == ["Exponential", "LKJCorr"]
    assert list(model.reported) == ["chol_stds", "chol_corr", "chol"] and not model.shared


def wrongly_read():
    x = pm.Normal("x", transform=transforms.log)
    pm.Normal("y", pm.Deterministic("bent", pt.tanh(x)), observed=1)
    pm.Laplace("z", x, 2, observed=1)


@pytest.mark.parametrize(
    ("table", "key", "wrong", "opaque"),
    [
        (arithmetic._PLAIN, "Tanh", lambda x: np.tanh(x) + 1e-5, "bent"),
        (distributions._PARAMETERS, "Laplace", "b mu", "z"),
        (restrictions._RANGES, "log", (-np.inf, np.inf), "x"),
    ],
)
def test_a_wrong_reading_fails_its_proof_and_is_never_used(monkeypatch, table, key, wrong, opaque):
    monkeypatch.setitem(table, key, wrong)
    model = bc.from_pymc(built(wrongly_read))
    assert list(model.shared) == [opaque] and f"`{opaque}`" in model.notes[0]
    right = stats.norm.logpdf(0.7) + stats.norm.logpdf(1, np.tanh(0.7)) + stats.laplace.logpdf(1, 0.7, 2)
    # With its transform in doubt, `x` is derived from its log, which adds a Jacobian.
    (name,) = (variable.name for variable in model.unknowns)
    value, jacobian = (0.7, 0) if name == "x" else (np.log(0.7), np.log(0.7))
    assert name == ("x_log__" if opaque == "x" else "x")
    assert LogJoint.of(prepare(model))({name: np.array([value])}) == pytest.approx(
        right + jacobian, rel=1e-12
    )


@wrap_py(itypes=[pt.dscalar], otypes=[pt.dvector])
def black_box(x):
    return x**3 * np.arange(3.0)


@pytest.mark.parametrize(
    ("function", "slope"), [(pt.arctan, lambda x: 1 / (1 + x**2)), (black_box, lambda x: 9 * x**2)]
)
def test_an_opaque_op_has_a_gradient_for_many_states_and_survives_pickling(function, slope):
    model = bc.from_pymc(built(lambda: pm.Deterministic("f", function(pm.Normal("x")))))
    (gradient,) = gradients(pickle.loads(pickle.dumps(model.derived["f"].expression)), [Variable("x")])
    assert evaluate(gradient, {"x": X}) == pytest.approx(slope(X), rel=1e-6)
    with pytest.raises(bc.NotApplicable, match="opaque: `f`"):
        model.to_yaml()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda: pm.DiscreteWeibull("d", 0.5, 1), r"`d` \(DiscreteWeibull\) cannot be read"),
        (lambda: pm.Normal("y", observed=pm.Minibatch(Y, batch_size=3), total_size=6), "`y` observes random"),
        (lambda: pm.Binomial("y", 3, pm.Beta("p", 1, 1), observed=5), "`y` is 5, which is above"),
        (lambda: pm.Normal("y", pm.Normal("m"), -1, observed=1), "`sigma` must be positive"),
        (lambda: None, "no random variables"),
    ],
)
def test_a_refusal_names_the_cause(write, message):
    with pytest.raises(bc.BayescheckError, match=message):
        bc.from_pymc(built(write))
