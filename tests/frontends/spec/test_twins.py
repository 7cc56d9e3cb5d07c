import numpy as np
import pandas as pd
import pytest

import bayescheck as bc
from bayescheck.numeric.evaluate import constant_value

X, M = np.array([1.0, 5.0]), np.array([[1.0, 2.0], [3.0, 4.0]])


@pytest.mark.parametrize("labels", ["[left, right]", "[7, 3]"])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("x - x[k2]", X[:, None] - X),
        ("k == k2", np.eye(2)),
        ("m[k, k2]", M),
        ("m[k2, k]", M.T),
        ("m[k, k]", np.diag(M)[:, None] + 0 * M),
        ("sum(m[k, k3] * m[k3, k2], k3)", M @ M),
    ],
)
def test_a_twin_has_the_labels_of_its_dim(labels, formula, expected):
    model = bc.parse(f"""
        dims: {{k: {labels}, k2: k, k3: k}}
        model: |
          x[k] = [1, 5]
          m[k, k2] = [[1, 2], [3, 4]]
          z[k, k2] = {formula}
    """)
    k, k2 = model.derived["z"].dims
    assert k2.twin_of is k
    np.testing.assert_array_equal(constant_value(model.derived["z"].expression), expected)


@pytest.mark.parametrize("labels", [{}, {"k": ["a", "b"]}, {"k": [4, 2]}])
def test_the_twin_of_a_table(labels):
    spec = "dims: {k2: k}\ntables: {k: none.csv}\nmodel: z[k, k2] = x - x[k2] + (k == k2)"
    z = bc.parse(spec, k=pd.DataFrame({"x": X, **labels})).derived["z"]
    np.testing.assert_array_equal(constant_value(z.expression), X[:, None] - X + np.eye(2))


@pytest.mark.parametrize(("dims", "message"), [("{k2: k}", "`k` is no dim"), ("{k: k}", "itself a twin")])
def test_a_twin_needs_a_dim(dims, message):
    with pytest.raises(bc.BadInput, match=message):
        bc.parse(f"dims: {dims}\nmodel: x ~ Normal(0, 1)")
