import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import bayescheck as bc
from bayescheck.engines.pymc import log_density as pymc_density
from bayescheck.engines.pymc.prediction.forward import predict
from bayescheck.graph import cell_count
from bayescheck.model.preparation import prepare
from bayescheck.numeric.densities import LogJoint
from bayescheck.numeric.evaluate import evaluate
from bayescheck.numeric.reparameterisations import score_transform
from bayescheck.numeric.rewriting.moments import with_fewer_rows
from bayescheck.numeric.simulate import draw_variable
from bayescheck.numeric.transforms import coordinate_for, transform_for
from tests.specs import fitted

MU, COV = np.array([1, -2, 0.5]), np.array([[2, 0.6, -0.4], [0.6, 1, 0.3], [-0.4, 0.3, 0.5]])
MATRICES = {"cov": COV, "chol": np.linalg.cholesky(COV), "tau": np.linalg.inv(COV)}
NORMAL, T = stats.multivariate_normal(MU, COV), stats.multivariate_t(MU, COV, 4)
LAWS = {
    f"{call}mu={MU.tolist()}, {key.replace('cov', own)}={matrix.tolist()})": law
    for call, own, law in (("MvNormal(", "cov", NORMAL), ("MvStudentT(4, ", "scale", T))
    for key, matrix in MATRICES.items()
}
COUNT = 10_000


def parse(*lines, dims="{k: [a, b, c], k2: k}", **data):
    return bc.parse(f"dims: {dims}\nmodel: |\n  " + "\n  ".join(lines), **data)


def both_densities(statement, x, **dims):
    """Ours and PyMC's, for `x` as an unknown."""
    model = prepare(parse(statement, "require sum(x, k) > -1e300", **dims))
    return LogJoint([model.random["x"]])({"x": x}), pymc_density(model, {"x": x})["x"]


def both_draws(model, name="x"):
    variable, rng = model.random[name], np.random.default_rng(0)
    return draw_variable(variable, {}, rng, COUNT), predict(model, [variable], {}, COUNT, rng)[name]


def assert_follows(draws, law):
    assert stats.kstest(draws, law.cdf).pvalue > 1e-4


@pytest.mark.parametrize("call", LAWS)
def test_densities_and_draws_are_scipys(call):
    x = np.array([[0, 0, 0], MU, [3, -1, 2], [1e6, 0, -1e6]]).T
    for found in both_densities(f"x[k] ~ {call}", x):
        assert_allclose(found, LAWS[call].logpdf(x.T))
    standard = stats.norm() if LAWS[call] is NORMAL else stats.t(4)
    for draws in both_draws(parse(f"x[k] ~ {call}")):
        for weights in np.array([[1, 0, 0], [1, -2, 3]]):
            assert_follows(weights @ (draws - MU[:, None]) / np.sqrt(weights @ COV @ weights), standard)


def test_a_zero_sum_normal():
    x, law = np.array([[1, -3, 2], [0, 0, 0], [1, 1, 1]]).T, stats.multivariate_normal
    expected = law(cov=4 * (np.eye(3) - 1 / 3), allow_singular=True).logpdf(x.T)
    for found in both_densities("x[k] ~ ZeroSumNormal(2)", x):
        assert_allclose(found, expected)
    for draws in both_draws(parse("x[k] ~ ZeroSumNormal(2)")):
        assert_allclose(draws.sum(axis=0), 0, atol=1e-13)
        assert_follows(draws[2], stats.norm(0, 2 * np.sqrt(2 / 3)))


def correlations(a, b, c):
    return np.array(np.broadcast_arrays(1, a, b, a, 1, c, b, c, 1), float).reshape(3, 3, -1)


@pytest.mark.parametrize("eta", [1, 2.5])
def test_lkj_integrates_to_the_known_beta(eta):
    # Given two correlations, the third ranges over ab ± sqrt((1 - a²)(1 - b²)).
    a, angles = 0.3, np.linspace(-np.pi / 2, np.pi / 2, 102)
    middles = (angles[1:] + angles[:-1]) / 2
    b, partial = (np.sin(x).ravel() for x in np.meshgrid(middles, middles))
    reach = np.sqrt((1 - a**2) * (1 - b**2))
    volumes = reach * np.sqrt((1 - b**2) * (1 - partial**2)) * np.diff(angles)[0] ** 2
    for found in both_densities(f"x[k, k2] ~ LKJCorr({eta})", correlations(a, b, a * b + reach * partial)):
        assert np.exp(found) @ volumes == pytest.approx(stats.beta(eta + 0.5, eta + 0.5, -1, 2).pdf(a), 1e-3)


def test_lkj_beyond_its_edges():
    outside = np.dstack(
        [correlations(0.9, 0.9, -0.9), correlations(1, 0, 0), 2 * np.eye(3), np.tri(3) / 2 + np.eye(3) / 2]
    )
    for found in both_densities("x[k, k2] ~ LKJCorr(2)", outside):
        assert (found == -np.inf).all()


def test_lkj_draws_have_the_known_beta():
    for draws in both_draws(parse("x[k, k2] ~ LKJCorr(0.7)", dims="{k: 1..4, k2: k}")):
        assert (draws == draws.swapaxes(0, 1)).all() and (np.diagonal(draws) == 1).all()
        for pair in ((0, 1), (1, 3), (2, 3)):
            assert_follows(draws[pair], stats.beta(1.7, 1.7, -1, 2))


@pytest.mark.parametrize(
    "statement", ["x[k, k2] ~ LKJCorr(2)", "x[k] ~ ZeroSumNormal(1)", "x[k] ~ MvNormal(1, 0.5 + (k == k2))"]
)
def test_jacobians_and_inverses(statement):
    variable = parse(statement, dims="{k: 1..4, k2: k}").random["x"]
    scores = coordinate_for(variable, variable.dims)
    transform = score_transform(variable, scores) if "Mv" in statement else transform_for(variable)
    u, size = transform.coordinate.name, cell_count(transform.coordinate.dims)
    at = np.random.default_rng(0).normal(size=(size, 1))
    up, down = (evaluate(transform.value, {u: at + h * np.eye(size)}) for h in (1e-6, -1e-6))
    slopes = ((up - down) / 2e-6)[np.tril_indices(4, -1) if "LKJ" in statement else ...]
    expected = np.linalg.slogdet(slopes.T @ slopes)[1] / 2
    assert evaluate(transform.log_jacobian, {u: at}) == pytest.approx(expected, abs=1e-7)
    assert_allclose(evaluate(transform.inverse, {"x": evaluate(transform.value, {u: at})}), at)


def test_partly_observed_vectors():
    y = np.array([[0.5, np.nan, 1], [1, 2, 3], [np.nan] * 3, [np.nan, -1, np.nan]])
    model = prepare(parse(f"y[row, k] ~ {next(iter(LAWS))}", **{"y[row, k]": y}))
    known = [(row[~np.isnan(row)], ~np.isnan(row)) for row in y[[0, 1, 3]]]
    expected = sum(stats.multivariate_normal(MU[at], COV[np.ix_(at, at)]).logpdf(x) for x, at in known)
    assert_allclose([LogJoint.of(model)({}), pymc_density(model, {})["y_observed"]], expected)
    for draws in both_draws(model, "y"):
        assert (draws[0, [0, 2]].T == [0.5, 1]).all()
        assert_follows(draws[1, 0], stats.norm(1, np.sqrt(2)))
        assert_follows(draws[2, 0], stats.norm(1 + 0.6, np.sqrt(2 - 0.36)))


@pytest.mark.parametrize(
    ("mean", "rows"),
    [
        ("b + 0 * mean(x, row)", (4, 14)),
        ("b + x * b ** 2", (5, 10)),
        ("x * m[g] + b", (10, 20)),
        ("exp(x * b)", (200, 200)),
    ],
)
@pytest.mark.parametrize("has_gaps", [False, True])
def test_a_few_rows_stand_in_for_many(mean, rows, has_gaps):
    rng = np.random.default_rng(0)
    data = {"y[row, k]": rng.normal(50, 1, (200, 3)), "x[row]": rng.random(200), "g[row]": np.arange(200) % 2}
    data["y[row, k]"][: 50 * has_gaps, 1] = np.nan
    lines = ["b[k] ~ Normal(0, 1)", "m[g, k] ~ Normal(0, 1)", f"y[row, k] ~ MvNormal({mean}, {COV.tolist()})"]
    model = prepare(parse(*lines, **data))
    values, (whole,) = {"b": rng.normal(size=(3, 4)), "m": rng.normal(size=(2, 3, 4))}, model.observed
    short = with_fewer_rows(whole)
    assert cell_count(short.plate) == rows[has_gaps]
    assert_allclose(LogJoint([short])(values), LogJoint([whole])(values), rtol=1e-11)


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("x[k] ~ MvNormal(0, 1)", "must be a matrix along `k` and `k2`, but it is one number"),
        ("x[k] ~ MvNormal(0, s ** 2)", "but it lies along k"),
        ("x[j] ~ MvNormal(0, [[1, 0], [0, 1]])", "`j` has no twin"),
        ("x ~ MvNormal(0, 1)", "is a vector, so it needs a dim"),
        ("x[k] ~ MvNormal(0)", "It takes"),
        ("x[k] ~ MvNormal(0, [[1, 0.5], [0, 1]])", "must be symmetric"),
        ("x[k] ~ MvNormal(0, s * (0.1 + (k == k2)))", "must be symmetric"),
        ("x[k] ~ MvNormal(0, [[1, 2], [2, 1]])", "must be positive definite"),
        ("x[k] ~ MvNormal(0, s * s[k2] * (k != k2))", "must be positive definite"),
        ("x[k] ~ MvNormal(0, chol=[[1, 1], [0, 1]])", "must be zero where `k2` comes after `k`"),
        ("y[k] ~ MvNormal(0, s * s[k2])", "is singular"),
        ("y[k] ~ MvNormal(0, chol=[[1, 0], [1, 0]])", "no zero on its diagonal"),
        ("y[k] ~ ZeroSumNormal(1)", "does not sum to 0"),
        ("x[k] ~ ZeroSumNormal(s)", "varies along `k`"),
        ("x[k] ~ LKJCorr(2)", "is a matrix, so it needs a dim"),
        ("x[k, j] ~ LKJCorr(2)", "and its twin"),
        ("x[k, k2] ~ LKJCorr(0)", "`eta` must be positive"),
        ("x[t, t2] ~ LKJCorr(1)", "the limit is 30 by 30"),
        ("x[t] ~ MvNormal(0, t == t2)", "the limit is 200 by 200"),
        ("x[k] = cholesky(s, k)", "needs a matrix"),
    ],
)
def test_mistakes(statement, message):
    data = {"y[k]": [1, 2]} if statement.startswith("y") else {}
    with pytest.raises(bc.BadInput, match=message):
        parse(
            "s[k] ~ Exponential(1)", statement, dims="{k: [a, b], k2: k, j: 1..2, t: 1..201, t2: t}", **data
        )


def test_a_prior_that_can_make_a_matrix_indefinite_is_restricted():
    model = parse("r ~ Uniform(-1, 1)", "y[k] ~ MvNormal(0, 1 if k == k2 else r)", **{"y[k]": MU})
    assert model.requirements[0].share_removed == pytest.approx(0.25, abs=5 * np.sqrt(0.25 * 0.75 / 1e5))

    def joint(r):
        return stats.multivariate_normal(cov=r + (1 - r) * np.eye(3)).pdf(MU) / 1.5

    evidence = bc.fit(model, engine="grid", seed=0).attrs["log_evidence"]
    assert evidence == pytest.approx(np.log(integrate.quad(joint, -0.5, 1)[0]), abs=0.01)


def test_a_kernel_that_rounding_makes_singular_is_flagged():
    lines = ["rho ~ LogNormal(2, 0.05)", "y[k] ~ MvNormal(0, exp(-((k - k2) / rho) ** 2))"]
    model = parse(*lines, dims="{k: 1..10, k2: k}", **{"y[k]": np.linspace(0, 1, 10)})
    assert "singular to within rounding" in " ".join(fitted(model, "metropolis", ess=100).posterior.problems)
