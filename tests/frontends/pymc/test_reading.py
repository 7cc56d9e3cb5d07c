"""What `from_pymc` reads has the log density that PyMC itself computes."""

import pickle
import warnings

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.pytensorf import collect_default_updates
from pytensor.compile.ops import wrap_py
from scipy import stats

import bayescheck as bc
from bayescheck.frontends.pymc import arithmetic, distributions, restrictions
from bayescheck.frontends.pymc.interpreter import IN_PYTHON
from bayescheck.graph import Variable, variables_in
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


def drawn_in_steps():
    """The gallery's "time series from a generative graph", and a GARCH written in the same way."""

    def autoregression(start, rho, sigma, size):
        def step(older, last, rho, sigma):
            x = rho[0] * last + rho[1] * older + pm.Normal.dist(sigma=sigma)
            return x, collect_default_updates([x])

        past = [{"initial": start, "taps": [-2, -1]}]
        return pytensor.scan(step, outputs_info=past, non_sequences=[rho, sigma], n_steps=6)[0]

    def garch(base, size):
        def step(last, variance, base):
            variance = base + 0.2 * last**2 + 0.3 * variance
            x = pt.sqrt(variance) * pm.StudentT.dist(5, sigma=1)
            return [x, variance], collect_default_updates([x])

        return pytensor.scan(step, None, [pt.zeros(()), pt.ones(())], [base], n_steps=6)[0][0]

    s = pm.HalfNormal("s")
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # As the gallery has it.
        x = pm.CustomDist("x", pm.Normal("start", shape=2), pm.Normal("rho", shape=2), s, dist=autoregression)
        pm.CustomDist("y", s, dist=garch, observed=Y, dims="row")
    pm.Normal("seen", x, observed=X)
    pm.GARCH11("g", s, 0.2, 0.3, 1.0, observed=X)


def own_logps():
    def chain(z, moves):
        first = pm.logp(pm.Categorical.dist([0.2, 0.3, 0.5]), z[0])
        return first + pm.logp(pm.Categorical.dist(moves[z[:-1]]), z[1:]).sum()

    def start(moves, size):
        return pm.Categorical.dist(moves[0], shape=6)

    z = pm.CustomDist("z", pm.Dirichlet("moves", np.ones((3, 3))), logp=chain, dist=start, dims="row")
    mu = pm.CustomDist("mu", logp=lambda x: pm.logp(pm.Laplace.dist(0, 2), x), dims="group")
    pm.CustomDist("y", mu[z], logp=lambda y, mu: -pt.abs(y - mu), observed=Y)


def unknown_densities():
    k = pm.Kumaraswamy("k", 2, 3)
    pm.CustomDist("y", pt.arctan(k), logp=lambda value, m: -pt.abs(value - m), observed=Y)


WHOLE = [parameters, indexing, latent_labels, named_dims, series, scanned, vectors, drawn_in_steps, own_logps]


@pytest.mark.parametrize("write", [*WHOLE, unknown_densities])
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


def test_data_can_be_set_in_a_model_with_whole_numbers_and_an_initval():
    original = built(lambda: pm.Binomial("y", pm.Data("n", 5), pm.Beta("p", 1, 1, initval=0.3), observed=2))
    assert bc.summary(bc.fit(bc.from_pymc(original).with_data(n=9))).loc["p", "form"] == "Beta(3, 8)"
    assert original.rvs_to_initial_values[original["p"]] == 0.3


@pytest.mark.parametrize(
    "statements",
    [
        "v[t] = s + 0.2 * y[t - 1] ** 2 + 0.5 * v[t - 1] if t > 1 else 1; y[t] ~ Normal(0, sqrt(v))",
        "z[t] ~ Bernoulli(0.2 + 0.7 * z[t - 1] if t > 1 else 0.5); y[t] ~ Normal(z, s)",
    ],
)
def test_a_series_comes_back_from_pymc_as_a_series(statements):
    lines = ["s ~ HalfNormal(1)", *statements.split("; ")]
    model = bc.parse(f"dims: {{t: 1..6}}\ndata:\n  y[t]: {Y.tolist()}\nmodel: |\n  " + "\n  ".join(lines))
    again = bc.from_pymc(bc.to_pymc(model))
    values = {"s": np.array([0.7]), "z": (GROUP % 2.0)[:, None]}
    assert again.looped == model.looped and not again.shared
    assert LogJoint.of(prepare(again))(values) == pytest.approx(LogJoint.of(prepare(model))(values))


@pytest.mark.parametrize(
    ("term", "far"),
    [
        (lambda x: x[x > 50].sum(), [60, 130]),
        (lambda x: pt.sign(pt.clip(50 - x, 0, 1)).sum(), [2, 1]),
        (lambda x: x[: 1 + (x[1] > 50)].mean(), [60, 65]),
    ],
)
def test_what_happens_far_from_the_points_of_the_proof_is_read_too(term, far):
    model = bc.from_pymc(built(lambda: pm.Deterministic("f", term(pm.Normal("x", shape=3)))))
    states = np.array([[60.0, 0, 0], [60, 70, 0]]).T
    assert evaluate(model.derived["f"].expression, {"x": states}).tolist() == far


def tiny_hurdle():
    pm.HurdlePoisson("y", 0.5, pt.exp(-12 * pm.Exponential("b") ** 2), observed=1)


def faint_category():
    b = pt.stack([pm.Normal("a", 0, 500, shape=2), pm.Normal("b", shape=2)])
    eta = pt.concatenate([pt.zeros((6, 1)), np.c_[X, Y] @ b], axis=1)
    pm.Categorical("y", pm.Deterministic("p", pm.math.softmax(eta, axis=-1)), observed=GROUP)


@pytest.mark.parametrize("write", [tiny_hurdle, faint_category])
def test_digits_that_are_lost_far_out_do_not_stop_a_reading_or_its_spec(write):
    model = bc.from_pymc(built(write))
    assert not model.shared and bc.parse(model.to_yaml()).random["y"].family is model.random["y"].family


def test_a_logp_that_does_more_than_call_pymc_is_not_taken_for_the_call():
    def logp(x):
        return pm.logp(pm.Normal.dist(), x) + pt.switch(x > 50, 7, 0)

    model = bc.from_pymc(built(lambda: pm.CustomDist("x", logp=logp)))
    assert LogJoint.of(prepare(model))({"x": np.array([60.0])}) == pytest.approx(stats.norm.logpdf(60) + 7)


def test_a_slip_in_the_reader_is_not_passed_off_as_an_opaque_part(monkeypatch):
    monkeypatch.delattr(distributions, "onto")
    with pytest.raises(NameError, match="onto"):
        bc.from_pymc(built(wrongly_read))


def test_a_transform_that_restricts_is_part_of_the_model():
    model = built(lambda: pm.Normal("x", 1, 2, transform=transforms.log))
    assert bc.summary(bc.fit(model)).loc["x", "mean"] == pytest.approx(
        stats.truncnorm(-0.5, np.inf, 1, 2).mean(), 1e-4
    )


def test_angles_that_wrap_round_are_not_taken_to_be_in_order():
    original = built(lambda: pm.VonMises("x", 0, 1, shape=2, transform=transforms.ordered, initval=[0, 0.1]))
    x = bc.from_pymc(original).derived["x"].expression
    (raw,) = variables_in(x)
    assert evaluate(x, {raw: np.array([[3.0], [0]])})[:, 0] == pytest.approx([3, 4 - 2 * np.pi])


def test_setting_data_does_not_let_in_what_was_added_after_the_reading():
    model = bc.from_pymc(original := built(lambda: pm.Normal("x", pm.Data("mu", 0.0))))
    pm.Potential("late", original["x"], model=original)
    with pytest.raises(bc.BadInput, match="since it was read"):
        model.with_data(mu=1)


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
        (lambda: pm.Normal("y", pm.Normal("m", np.nan), observed=1), "`m`"),
        (lambda: None, "no random variables"),
    ],
)
def test_a_refusal_names_the_cause(write, message):
    with pytest.raises(bc.BayescheckError, match=message):
        bc.from_pymc(built(write))
