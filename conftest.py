import pytest

import bayescheck


@pytest.fixture(autouse=True)
def _namespace_of_examples(doctest_namespace):
    doctest_namespace["bc"] = bayescheck
