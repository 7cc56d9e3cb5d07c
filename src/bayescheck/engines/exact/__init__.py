from bayescheck.errors import NotApplicable
from bayescheck.model import Model
from bayescheck.results.posterior import Posterior, Settings


def solve(model: Model, settings: Settings) -> Posterior:
    raise NotApplicable("the exact engine is not built")
