"""Whatever the input, the outcome is a model or BadInput."""

import re
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import bayescheck as bc
from bayescheck.distributions import FAMILIES
from tests.frontends.spec.writing import model_of

FUZZ = settings(max_examples=200, derandomize=True, deadline=None, database=None)

HEAD = "dims: {k: [A, B], j: 1..3}\ndata:\n  n: 3\n  w[k]: [1, 2]\n  g[i]: [A, B, A]\n  y[i]: [1, NA, 0]"
KNOWN = ["t ~ Beta(1, 1)", "c ~ Categorical(over=k)", "v[k] ~ Dirichlet(w)", "y[i] ~ Binomial(n, v[g])"]
ATOMS = st.sampled_from([*"tcvnwgykjix", "0", "1", "-1", "0.5", "1e308", "inf", '"A"', '"1"', "[]", "None"])
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ["+", "-", "*", "/", "**", "//", "%", "<", "==", "and"]),
    *(f"{function}({{}}, {{}})" for function in ["sum", "max", "argmax", "prod", "cumsum"]),
    *["{}[{}]", "{}[{}, {}]", "[{}, {}]", "({} if {} else {})", "log({})", "(not {})"],
]
EXPRESSIONS = st.recursive(
    ATOMS, lambda parts: st.builds(str.format, st.sampled_from(FORMS), parts, parts, parts), max_leaves=6
)
CALLS = [
    *(
        f"{name}({', '.join(f'{key}={{}}' for key in form)})"
        for name, f in FAMILIES.items()
        for form in f.forms
    ),
    *["Categorical({}, over={})", "Truncated(Poisson({}), {}, {})", "Truncated(Normal({}), upper={})"],
    *["Beta(interval=[{}, {}], mass={})", "Beta(mode={}, above={})"],
]
TARGETS = st.sampled_from(["x", "x[k]", "x[i]", "x[j, k]", "x[z]", "x[g]", "k", "g[i]", "n", "w[k]"])
RIGHT_SIDES = st.builds(
    str.format, st.sampled_from([*(f"~ {call}" for call in CALLS), *["= {}"] * 20]), *[EXPRESSIONS] * 3
)

EXAMPLES = [path.read_text(encoding="utf-8") for path in sorted(Path("models").glob("*.yaml"))]
PIECES = st.sampled_from(
    [*"[]{}():,-~=#'\"|>&*!%\n\t\\", "", "&a ", "*a", "? ", "..", "NA", "\n  "]
) | st.text(max_size=2)
CELLS = st.sampled_from(["1", "0", "", "1,5", "1.234", "a", "g", "y", "Total", '"', "NA", "inf", " ", "\r"])


def outcomes_of(strategy, read):
    """How many inputs gave a model, and how many were refused. Any other error fails the test."""
    counts = Counter()

    @FUZZ
    @given(strategy)
    def attempt(parts):
        try:
            counts[type(read(*parts))] += 1
        except bc.BadInput:
            counts[bc.BadInput] += 1

    attempt()
    assert counts.keys() == {bc.Model, bc.BadInput}, counts
    return counts[bc.Model], counts[bc.BadInput]


def test_statements():
    strategy = st.tuples(TARGETS, RIGHT_SIDES)
    assert min(outcomes_of(strategy, lambda *parts: model_of(HEAD, *KNOWN, " ".join(parts)))) >= 5


def test_requirements():
    assert (
        min(outcomes_of(st.tuples(EXPRESSIONS), lambda x: model_of(HEAD, *KNOWN, f"require {x} < 0.7"))) >= 5
    )


def test_questions():
    assert min(outcomes_of(st.tuples(EXPRESSIONS), lambda x: model_of(HEAD, *KNOWN, ask=[f"E({x})"]))) >= 5


def test_damaged_specs():
    def read(text, changes):
        tokens = re.findall(r"\w+|\W", re.sub(r"(title|description|source):.*\n( .*\n)*", "", text))
        for position, piece in changes:
            # A token that is replaced seldom leaves a spec that can be read, so some pieces are only added.
            at = position // 2 % len(tokens)
            tokens[at] = tokens[at] * (position % 2) + piece
        return bc.parse("".join(tokens))

    changes = st.lists(st.tuples(st.integers(0, 9999), PIECES), min_size=1, max_size=3)
    assert min(outcomes_of(st.tuples(st.sampled_from(EXAMPLES), changes), read)) >= 5


def test_damaged_tables(tmp_path):
    def read(rows, separator, tail):
        path = tmp_path / "fuzzed.csv"
        path.write_bytes("\n".join(map(separator.join, [["g", "y"], *rows])).encode() + tail)
        return model_of(f"tables: {{row: {path}}}", "m[g] ~ Normal(0, 1)", "y[row] ~ Normal(m[g], 1)")

    rows = st.lists(st.lists(CELLS, max_size=3) | st.just(["a", "1"]), max_size=6)
    assert min(outcomes_of(st.tuples(rows, st.sampled_from(",;\t"), st.binary(max_size=2)), read)) >= 5
