"""Find the mirror solution of a model with a hidden class.

With no gold standard, the data cannot tell a good test of a rare disease from a test that is mostly wrong
about a common one: the likelihood is the same at (prevalence, sensitivity, specificity) and at
(1 - prevalence, 1 - specificity, 1 - sensitivity). The symmetry is found by trying each way of reflecting and
swapping the unknowns that are probabilities, so it does not rest on their names.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescheck.checks.outcome import Finding
from bayescheck.graph import Array, widest
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.fit import Fit

type Mirror = dict[str, tuple[str, bool]]
"""For each variable that changes, whose value it takes, and whether as 1 minus that."""

_MOST_PROBABILITIES = 7
_MOST_CELLS = 5_000_000
_DRAWS = 200
_LEAST_WEIGHT = 0.001


def mirror_finding(fit: Fit) -> Finding | None:
    """A remark that suggests a `require` line, if the posterior gives weight to a mirror solution."""
    model, draws = fit.prepared, fit.posterior.draws
    in_unit_range = [v for v in model.unknowns if tuple(v.node.span) == (0, 1) and not v.event_dims]
    classes = [v for v in in_unit_range if v.discrete]
    probabilities = [v for v in in_unit_range if not v.discrete]
    if not 3 <= len(probabilities) <= _MOST_PROBABILITIES:
        return None
    mirrors = [
        mirror | {v.name: (v.name, True) for v in classes}
        for mirror in _mirrors(probabilities)
        if len({name == source for name, (source, _) in mirror.items()}) == 2
    ]
    width = widest(part for variable in model.random.values() for part in variable.inputs)
    if not mirrors or max(len(mirrors), _DRAWS) * width > _MOST_CELLS:
        return None
    step = max(1, draws.count // _DRAWS)
    sample = {v.name: np.asarray(draws.values[v.name][..., ::step], float) for v in model.unknowns}
    likelihood, posterior = LogJoint([*model.observed, *classes]), LogJoint.of(model)
    for mirror in _symmetries(likelihood, mirrors, sample):
        with np.errstate(all="ignore"):
            # Each draw and its image share some mass. This is the smaller one's part of it.
            weight = np.nanmean(
                1 / (1 + np.exp(np.abs(posterior(_image(sample, mirror)) - posterior(sample))))
            )
        if weight > _LEAST_WEIGHT:
            return _advice(model, mirror, float(weight))
    return None


def _mirrors(variables: Sequence[Random]) -> Iterator[Mirror]:
    """Every map that leaves, reflects or swaps the variables, and is its own inverse."""
    if not variables:
        yield {}
        return
    first, *rest = variables
    for mirror in _mirrors(rest):
        yield mirror
        yield {first.name: (first.name, True)} | mirror
    for partner in (variable for variable in rest if variable.dims == first.dims):
        for mirror in _mirrors([variable for variable in rest if variable is not partner]):
            for reflects in (True, False):
                yield {first.name: (partner.name, reflects), partner.name: (first.name, reflects)} | mirror


def _image(values: dict[str, Array], mirror: Mirror) -> dict[str, Array]:
    moved = {
        name: 1 - values[source] if reflects else values[source]
        for name, (source, reflects) in mirror.items()
    }
    return values | moved


def _symmetries(likelihood: LogJoint, mirrors: list[Mirror], sample: dict[str, Array]) -> list[Mirror]:
    """The maps that leave the likelihood as it is, screened at one draw and confirmed at the others."""
    point = {name: values[..., :1] for name, values in sample.items()}
    images = [_image(point, mirror) for mirror in mirrors]
    screened = likelihood({name: np.concatenate([image[name] for image in images], -1) for name in point})
    return [
        mirrors[index]
        for index in np.flatnonzero(np.isclose(screened, likelihood(point), rtol=1e-9))
        if np.isclose(likelihood(_image(sample, mirrors[index])), likelihood(sample), rtol=1e-9).mean() > 0.9
    ]


def _advice(model: Model, mirror: Mirror, weight: float) -> Finding:
    name, (partner, reflects) = next(item for item in mirror.items() if item[0] != item[1][0])
    condition = f"{name} + {partner} > 1" if reflects else f"{name} > {partner}"
    changes = [
        f"`{'1 - ' * reflected}{source}` for `{target}`"
        for target, (source, reflected) in mirror.items()
        if not model.random[target].discrete
    ]
    return Finding(
        None,
        "mirror solution",
        f"The posterior has a mirror solution: the data fit just as well with {', '.join(changes)}. "
        f"The less likely of the two holds {weight:.1%} of the mass or more, and the figures mix them.",
        f"To keep one, add the line `require {condition}`"
        + (" (the test beats chance)." if reflects else "."),
        variable=name,
    )
