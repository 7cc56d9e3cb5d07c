"""Write specs in few words, and look inside the models that they make."""

import numpy as np
import pytest

import bayescheck as bc
from bayescheck.numeric.evaluate import constant_value

COIN = ["theta ~ Beta(1, 1)", "heads ~ Binomial(flips, theta)"]
COIN_DATA = "data: {flips: 10, heads: 7}"


def spec_text(head, *statements, ask=()):
    model = "".join(f"  {statement}\n" for statement in statements)
    asked = "".join(f"  - {question}\n" for question in ask)
    return f"{head}\nmodel: |\n{model}ask:\n{asked}"


def model_of(head, *statements, ask=(), **data):
    return bc.parse(spec_text(head, *statements, ask=ask), **data)


def refusal(head, *statements, ask=(), **data):
    with pytest.raises(bc.BadInput) as caught:
        model_of(head, *statements, ask=ask, **data)
    return str(caught.value)


def value_of(model, name):
    return constant_value(model.derived[name].expression).tolist()


def observed(model, name):
    """The observations, with None for a missing one."""
    data = model.random[name].observed
    return np.where(np.isnan(data), None, data).tolist()


def labels_of(model, name):
    return model.random[name].dims[0].labels.tolist()
