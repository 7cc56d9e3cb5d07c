import pytest

import bayescheck as bc
from tests.frontends.spec.writing import COIN, COIN_DATA, model_of, refusal


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x = thetta", ["`thetta`", "`theta`?"]),
        ("x = theta ^ 2", ["**"]),
        ("x = 2theta", ["Write *"]),
        ("x = 2(1 - theta)", ["Write *"]),
        ("x = theta +", ["bracket open"]),
        ("x = (theta", ["never closed"]),
        ("x = 0,5", ["no commas"]),
        ("x = 5%", ["0.05"]),
        ("x <- theta", ["not a statement"]),
        ("x = ln(theta)", ["`ln`", "log"]),
        ("x = theta[0]", ["`theta` has no dims"]),
        ("x = [1, 2]", ["no dim to lie along"]),
        ("x = 1 / 0", ["`x` is not a finite number"]),
        ("x = theta * 9**9**9", ["too large"]),
        ("x = __import__('os').getcwd()", ["__import__", "not part of the language"]),
        ("x = x + 1", ["`x` depends on itself"]),
        ("x = Beta(1, 1)", ["~ Beta"]),
        ("heads = 7", ["line 4", "under `data`"]),
        ("x ~ beta(1, 1)", ["`Beta`?"]),
        ("x ~ Beta(-1, 1)", ["`x`", "`alpha` must be positive"]),
        ("x ~ Beta(mu=0.5, sigma=0.6)", ["`sigma` must be below"]),
        ("x ~ Normal(0, sd=1)", ["`sd`", "sigma"]),
        ("x ~ Normal(0, 1, observed=heads)", ["data called `x`"]),
        ("x ~ Normal(0, sigma=1, tau=1)", ["(mu, sigma) or (mu, tau)"]),
        ("x ~ Triangular(0, 1, 0.5)", ["lower=, upper=, c="]),
        ("x ~ Categorical([0.5, 0.6])", ["sum to 1", "weights="]),
        ("x ~ Dirichlet([1, 1])", ["needs a dim"]),
        ("x ~ Truncated(Normal(0, 1), lower=2, upper=1)", ["bounds"]),
        ("x ~ Binomial(1e300, theta)", ["`n`", "up to"]),
        ("x[i] ~ Normal(0, 1)", ["`i` has no labels"]),
        ("draw ~ Normal(0, 1)", ["`draw`", "Rename"]),
        ("require theta", ["needs a condition"]),
        ("require flips > 20", ["never hold"]),
        ("require 2 * theta == 1", ["probability zero"]),
        ("x = 1 if flips = 1 else 0", ["Write =="]),
        ("require theta > 50", ["never hold"]),
        ("require 20 < theta < 80", ["never hold"]),
        ("x ~ Binomial(100 * theta, 0.5)", ["`n`", "whole", "`theta` is continuous"]),
        ("ask: P(theta > 0.5)", ["indent it less"]),
    ],
)
def test_a_faulty_statement_is_refused_with_its_line_and_mend(statement, words):
    message = refusal(COIN_DATA, *COIN, statement)
    assert message.startswith("<spec>:5: ")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("head", "words"),
    [
        ("data: {flips: 10, head: 7}", ["`head`", "`heads`?"]),
        ("data: {flips: 10, heads: 12}", ["`heads` is 12"]),
        ("data: {flips: 10, heads: 0.7}", ["whole number"]),
        ("data: {flips: 10, heads: 70%}", ["percentage"]),
        ("data: {flips: 10, heads: [7]}", ["`heads`", "dim"]),
        ("data: {flips: NA, heads: 7}", ["`flips` is missing"]),
        ("data: {flips: 1,000, heads: 7}", ["no commas"]),
        ("data: {flips: '1,000', heads: 7}", ["1000 or 1.000"]),
        ("data: {flips:10, heads:7}", ["space after each colon"]),
        ("data: {flips: 10, heads: 7, heads: 8}", ["twice"]),
        ("data: {flips: 10, heads[a]: [1]}", ["quotes"]),
        ("date: {flips: 10}", ["`data`?"]),
        ("title: Coin: fair?", ["quotes"]),
        ("dims: {k: [A, A]}", ["repeated"]),
        ("dims: {k: [1..5]}", ["a range"]),
        ("tables: {row: {file: a.csv, decimal: comma}}", ["`decimal`"]),
        ("\u2003title: x", ["EM SPACE"]),
    ],
)
def test_faulty_yaml_or_data_is_refused_with_its_line_and_mend(head, words):
    message = refusal(head, *COIN)
    assert message.startswith("<spec>:1: ")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("question", "words"),
    [
        ("P(theta)", "needs a condition"),
        ("P(theta = 0.5)", "=="),
        ("P(theta > 0.5 | heads > 2)", "given="),
        ("Var(theta)", "E(expression)"),
        ("P(theta > 0.1 && theta < 0.3)", "`and`"),
    ],
)
def test_a_faulty_question(question, words):
    message = refusal(COIN_DATA, *COIN, ask=[question])
    assert message.startswith("<spec>:6: ")
    assert words in message


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("x = share[0]", "never by position"),
        ('x = share["C"]', "not a label of `urn`"),
        ('x = picked == "C"', "not a label of `urn`"),
        ("x = picked == 0", "mixed"),
        ("x = picked + 1", 'picked == "A"'),
        ("x = share", "varies along `urn`"),
        ("x[urn] = [1, 2, 3]", "2 labels"),
    ],
)
def test_a_mistake_with_labels(statement, words):
    urns = ["share[urn] = [1/3, 2/3]", "picked ~ Categorical(over=urn)"]
    assert words in refusal("dims: {urn: [A, B]}", *urns, statement)


@pytest.fixture
def survey(tmp_path):
    (tmp_path / "s.csv").write_text("region,tested,positive,exposed\nN,10,2,1\nS,12,3,0\n")
    return f"tables: {{row: {tmp_path / 's.csv'}}}"


@pytest.mark.parametrize(
    ("statements", "column"),
    [
        (["positiv[row] ~ Binomial(tested, p[region])"], "positive"),
        (["positiv[row] ~ Binomial(tested, p[region])", "total = sum(positiv, row)"], "positive"),
        (["positiv[region] ~ Binomial(10, p)"], "positive"),
        (["positive[region] ~ Binomial(10, p)"], "positive[row]"),
        (["exposd[row] ~ Bernoulli(0.5)", "positive[row] ~ Binomial(tested, 0.1 + exposd / 2)"], "exposed"),
    ],
)
def test_a_misspelt_column_never_leaves_a_variable_unobserved(survey, statements, column):
    assert f"`{column}" in refusal(survey, "p[region] ~ Beta(1, 1)", *statements)


def test_a_misspelt_observation_is_caught_even_if_a_formula_uses_it():
    assert "`heads`" in refusal("data: {flips: 10, head: 7}", *COIN, "tails = flips - head")


def test_a_latent_variable_over_rows_is_no_mistake(survey):
    model = model_of(survey, "ill[row] ~ Bernoulli(0.5)", "positive[row] ~ Binomial(tested, 0.1 + ill / 2)")
    assert [variable.name for variable in model.unknowns] == ["ill"]


def test_a_missing_file_suggests_its_neighbour():
    with pytest.raises(bc.BadInput, match=r"no such file. Did you mean `coin.yaml`"):
        bc.load("models/coin.yml")


def test_a_count_may_be_a_rounded_continuous_unknown():
    model = model_of(COIN_DATA, *COIN, "x ~ Binomial(100 * theta // 1, 0.5)", "require 0 <= theta <= 1")
    assert "x" in model.reported


def test_only_values_with_probability_may_be_given():
    assert "probability zero" in refusal(COIN_DATA, *COIN, ask=["E(theta, given=theta == 0.5)"])
    ask = ["E(theta, given=min(theta, 0.999) == 0.999)", "E(theta, given=theta + (1 - theta) == 1)"]
    assert len(model_of(COIN_DATA, *COIN, ask=ask).questions) == 2


def test_replacement_data_is_matched_with_names_that_have_data():
    with pytest.raises(bc.BadInput, match="`heads`"):
        model_of(COIN_DATA, *COIN).with_data(head=3)


@pytest.mark.parametrize(
    ("read", "given", "word"),
    [
        (bc.parse, "coin.yaml", "`load`"),
        (bc.parse, {"model": "x ~ Beta(1, 1)"}, "text of a spec"),
        (bc.parse, "x ~ Beta(1, 1)", "`model: |`"),
        (bc.load, "model: x ~ Beta(1, 1)\n", "`parse`"),
        (bc.load, 3, "path"),
    ],
)
def test_what_is_no_spec_is_told_so(read, given, word):
    with pytest.raises(bc.BadInput) as caught:
        read(given)
    assert word in str(caught.value)


def test_a_missing_file_is_matched_by_its_stem(tmp_path):
    for name in ("coin.yaml", "res.csv"):
        (tmp_path / name).touch()
    with pytest.raises(bc.BadInput, match=r"`coin\.yaml`"):
        bc.load(tmp_path / "coin")
    with pytest.raises(bc.BadInput, match=r"no such file\.$"):
        bc.load(tmp_path / "nope.csv")


def test_one_cell_of_a_list_cannot_be_set():
    model = model_of("data:\n  k[arm]: [1, 2]", "p ~ Beta(1, 1)", "k[arm] ~ Binomial(5, p)")
    with pytest.raises(bc.BadInput, match="Give all of `k`"):
        model.with_data(**{"k[new]": 3})


TABLES = "dims: {c: 1..3, d: [u, v]}"
CHOICES = ["k ~ DiscreteUniform(1, 3)", "rare ~ Bernoulli(0.001)", "q[c] = [0.1, 0.2, 0.3]"]


@pytest.mark.parametrize(
    ("statements", "words"),
    [
        ("y ~ Bernoulli(q[k - 1])", "select by 0"),
        ("w ~ Categorical(over=d); y = w == u", "in quotes"),
        ("w ~ Categorical(weights=[0, 0], over=d)", "`weights` must be above zero"),
        ("x ~ Uniform(1, 3); y ~ Bernoulli(q[x])", "not a label of `c`"),
        ("y ~ Bernoulli(90 if rare else 0.1)", "can be 90"),
        ("s[c] = [1, 0, 2]; y ~ Normal(0, s[k])", "`sigma` must be positive"),
        ("t[c, d] = [[0.5, 0.5], [0.9, 0.3], [1, 0]]; y ~ Categorical(t[k])", "sum to 1"),
        ("y[d] ~ Multinomial(3, [0.5, 0.6] if rare else [0.5, 0.5])", "sum to 1"),
    ],
)
def test_a_slip_that_only_some_states_meet_is_refused(statements, words):
    assert words in refusal(TABLES, *CHOICES, *statements.split("; "))


@pytest.mark.parametrize(
    "statements",
    [
        "y ~ Bernoulli(q[k - 1] if k > 1 else 0)",
        "require k > 1; y ~ Bernoulli(q[k - 1])",
        "j ~ DiscreteUniform(1, k); y ~ Bernoulli(q[k - j + 1])",
        "t[c, d] = [[0.5, 0.5], [0.9, 0.1], [0, 0]]; y ~ Categorical(t[min(k, 2)])",
        "y ~ HyperGeometric(k, 2, 2)",
    ],
)
def test_states_that_cannot_arise_are_no_slip(statements):
    assert "y" in model_of(TABLES, *CHOICES, *statements.split("; ")).random


@pytest.mark.parametrize(
    ("distribution", "value"),
    [
        *((f"{family}(a, 1)", 0) for family in ("LogNormal", "Gamma", "InverseGamma", "Weibull", "Beta")),
        ("Beta(mu=0.3, nu=a)", 1),
        ("Gamma(2, a)", 0),
        ("Truncated(LogNormal(a, 1), upper=3)", 0),
    ],
)
def test_an_observation_on_an_open_bound_is_located(tmp_path, distribution, value):
    (tmp_path / "rows.csv").write_text(f"y\n0.5\nNA\n{value}\n0.2\n")
    spec = tmp_path / "model.yaml"
    spec.write_text(f"tables: {{row: rows.csv}}\nmodel: |\n  a ~ Gamma(2, 1)\n  y[row] ~ {distribution}\n")
    with pytest.raises(bc.ImpossibleData, match=rf"rows.csv:4: `y` is {value}, .* leave it blank"):
        bc.load(spec)


@pytest.mark.parametrize("distribution", ["Gamma(1, a)", "Beta(1, a)", "Weibull(1, a)", "HalfNormal(a)"])
def test_an_observation_on_a_closed_bound_is_kept(distribution):
    model = bc.parse(f"data: {{y: 0}}\nmodel: |\n  a ~ Gamma(2, 1)\n  y ~ {distribution}\n")
    assert model.random["y"].observed == 0
