import pytest
from scipy import stats

from tests.frontends.spec.writing import model_of, refusal


def prior(belief, head="", left="p"):
    variable = model_of(head, f"{left} ~ Beta({belief})").random["p"]
    return stats.beta(*(shape.value for shape in variable.distribution.arguments.values()))


@pytest.mark.parametrize(
    ("lower", "upper", "mass"),
    [(0.75, 0.95, 0.95), (0.001, 0.999, 0.5), (1e-6, 1e-4, 0.9), (0.499, 0.501, 0.99), (0.99, 0.9999, 0.95)],
)
def test_an_interval_has_its_mass_with_equal_tails(lower, upper, mass):
    law = prior(f"interval=[{lower}, {upper}], mass={mass}")
    assert [law.cdf(lower), law.sf(upper)] == pytest.approx([(1 - mass) / 2] * 2, rel=1e-7)


@pytest.mark.parametrize(
    ("mode", "side", "bound", "mass"),
    [
        (0.9, "above", 0.75, 0.8),
        (0.02, "below", 0.1, 0.95),
        (1, "above", 0.9, 0.95),
        (0.3, "above", 0.29, 0.9),
    ],
)
def test_a_mode_and_a_bound_have_their_mass(mode, side, bound, mass):
    law = prior(f"mode={mode}, {side}={bound}, mass={mass}")
    alpha, beta = law.args
    assert (alpha - 1) / (alpha + beta - 2) == pytest.approx(mode)
    assert (law.sf if side == "above" else law.cdf)(bound) == pytest.approx(mass, rel=1e-7)


def test_beliefs_may_be_data_along_a_dim():
    law = prior("mode=0.9, above=least, mass=0.8", "data:\n  least[test]: [0.5, 0.75]", "p[test]")
    assert law.sf([0.5, 0.75]) == pytest.approx([0.8, 0.8])


def test_the_resolved_shapes_are_shown():
    # A flat prior has exactly this central interval.
    assert model_of("", "p ~ Beta(interval=[0.025, 0.975], mass=0.95)").random["p"].note == "Beta(1, 1)"


@pytest.mark.parametrize(
    "belief",
    [
        "interval=[0.9, 0.8]",
        "interval=[75, 95]",
        "interval=[0.1, 0.9], mass=95",
        "mode=0.5, above=0.75",
        "mode=0.9, above=0.1, mass=0.5",
        "mode=0.9",
        "alpha=2, mode=0.9, above=0.5",
    ],
)
def test_a_belief_that_no_beta_meets_is_refused(belief):
    assert "belief about `p`" in refusal("", f"p ~ Beta({belief})")


def test_a_belief_is_not_made_up_for_a_blank():
    head = "dims: {k: 1..3}\ndata:\n  guess[k]: [0.5, NA, 0.7]"
    lines = ("m[k] = guess", "p[k] ~ Beta(mode=m, above=0.2) where ")
    assert "needs `guess` where that has no value (at k 2)" in refusal(head, lines[0], lines[1] + "k > 0")
    assert model_of(head, lines[0], lines[1] + "k != 2").random["p"].note.count("Beta") == 2
