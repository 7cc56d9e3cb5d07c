"""Whatever the input, the outcome is a model or BadInput."""

import re
from contextlib import suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import bayescheck as bc
from bayescheck.distributions import FAMILIES
from tests.spec.writing import model_of

FUZZ = settings(max_examples=200, derandomize=True, deadline=None, database=None)

HEAD = "dims: {k: [A, B], j: 1..3}\ndata:\n  n: 3\n  w[k]: [1, 2]\n  g[i]: [A, B, A]\n  y[i]: [1, NA, 0]"
KNOWN = ["t ~ Beta(1, 1)", "c ~ Categorical(over=k)", "v[k] ~ Dirichlet(w)", "y[i] ~ Binomial(n, v[g])"]
ATOMS = st.sampled_from([*"tcvnwgykjix", "0", "1", "-1", "0.5", "1e308", "inf", '"A"', '"1"', "[]", "None"])
FORMS = [
    *(f"({{}} {operator} {{}})" for operator in ["+", "-", "*", "/", "**", "//", "%", "<", "==", "and"]),
    *(f"{function}({{}}, {{}})" for function in ["sum", "max", "argmax", "prod"]),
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


@FUZZ
@given(TARGETS, RIGHT_SIDES)
def test_statements(target, right):
    with suppress(bc.BadInput):
        assert isinstance(model_of(HEAD, *KNOWN, f"{target} {right}"), bc.Model)


@FUZZ
@given(EXPRESSIONS)
def test_questions_and_requirements(expression):
    for statements, ask in [([f"require {expression}"], []), ([], [f"E({expression})"])]:
        with suppress(bc.BadInput):
            assert isinstance(model_of(HEAD, *KNOWN, *statements, ask=ask), bc.Model)


@FUZZ
@given(st.sampled_from(EXAMPLES), st.lists(st.tuples(st.integers(0, 9999), PIECES), min_size=1, max_size=3))
def test_damaged_specs(text, changes):
    tokens = re.findall(r"\w+|\W", re.sub(r"(title|description|source):.*\n( .*\n)*", "", text))
    for position, piece in changes:
        tokens[position % len(tokens)] = piece
    with suppress(bc.BadInput):
        assert isinstance(bc.parse("".join(tokens)), bc.Model)


@FUZZ
@given(st.lists(st.lists(CELLS, max_size=3), max_size=6), st.sampled_from(",;\t"), st.binary(max_size=2))
def test_damaged_tables(tmp_path_factory, rows, separator, tail):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes("\n".join(map(separator.join, [["g", "y"], *rows])).encode() + tail)
    with suppress(bc.BadInput):
        model = model_of(f"tables: {{row: {path}}}", "m[g] ~ Normal(0, 1)", "y[row] ~ Normal(m[g], 1)")
        assert model.observed
