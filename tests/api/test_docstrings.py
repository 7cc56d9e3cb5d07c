import inspect
import re

import pytest

import bayescheck as bc

PUBLIC = [
    *filter(inspect.isfunction, (getattr(bc, name) for name in bc.__all__)),
    *(getattr(bc.plots, name) for name in bc.plots.__all__),
    bc.testing.assert_agrees,
    bc.Model.with_data,
]


@pytest.mark.parametrize("function", PUBLIC, ids=lambda f: f"{f.__module__}.{f.__name__}")
def test_a_public_function_describes_its_parameters_and_has_an_example(function):
    text = inspect.getdoc(function)
    assert "Parameters" in text
    assert ">>>" in text
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    described = re.findall(r"\w+", " ".join(line for line in section.splitlines() if line[0] != " "))
    assert sorted(described) == sorted(inspect.signature(function).parameters.keys() - {"self"})
