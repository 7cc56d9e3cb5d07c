"""The forward algorithm against a list of every path."""

import itertools

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp, softmax

from bayescheck.graph import Dim, Variable
from bayescheck.graph.gradients import gradients
from bayescheck.numeric.chains import PathSum, draw_paths
from bayescheck.numeric.evaluate import evaluate

ALONG = (Dim("t", np.arange(4)), Dim("before", np.arange(3)), Dim("state", np.arange(3)))
LOGS = Variable("logs", ALONG)
PATHS = np.array(list(itertools.product(range(3), repeat=5)))


def weights_of_paths(logs):
    return logs[np.arange(4), PATHS[:, :-1], PATHS[:, 1:]].sum(axis=1)


@pytest.fixture(params=[1, 3_000], ids=["mild", "beyond the range of floats"])
def logs(request):
    logs = request.param * np.random.default_rng(1).normal(size=(4, 3, 3, 2))
    logs[:, 2, 0] = logs[1, :, 1] = -np.inf
    return logs


def test_the_sum_and_its_slope(logs):
    total, weights = PathSum(LOGS, ALONG), weights_of_paths(logs)
    np.testing.assert_allclose(evaluate(total, {"logs": logs}), logsumexp(weights, axis=0))
    chances = np.zeros(logs.shape)
    np.add.at(chances, (np.arange(4), PATHS[:, :-1], PATHS[:, 1:]), softmax(weights, axis=0)[:, None])
    np.testing.assert_allclose(evaluate(gradients(total, [LOGS])[0], {"logs": logs}), chances, atol=1e-9)


def test_paths_are_drawn_by_their_weights():
    logs, count = 0.3 * np.random.default_rng(2).normal(size=(4, 3, 3, 1)), 50_000
    drawn = draw_paths(np.repeat(logs, count, axis=-1), np.random.default_rng(3))
    expected = softmax(weights_of_paths(logs)).reshape(3, -1).sum(axis=0) * count
    assert stats.chisquare(np.bincount(np.ravel_multi_index(drawn, (3,) * 4)), expected).pvalue > 1e-4
