"""Find the mirror solution of a model with a hidden class.

With no gold standard, the data cannot tell a good test of a rare disease from a test that is mostly wrong
about a common one: the likelihood is the same at (prevalence, sensitivity, specificity) and at
(1 - prevalence, 1 - specificity, 1 - sensitivity). The symmetry is found by trying each way of reflecting and
swapping the unknowns that are probabilities, so it does not rest on their names. The statements are
taken one by one, so that only the few maps that survive the first are tried on the next.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from bayescheck.checks.outcome import Finding
from bayescheck.graph import Array, slices, widest
from bayescheck.model import Model, Random
from bayescheck.numeric.densities import LogJoint
from bayescheck.results.fit import Fit

type Mirror = dict[str, tuple[str, bool]]
"""For each variable, whose value it takes, and whether as 1 minus that."""

_MOST_MIRRORS = 7_000
"""Enough for seven probabilities in one statement."""
_MOST_CELLS = 5_000_000
_MOST_EVALUATIONS = 200_000_000
_MOST_CONFIRMED = 16
_DRAWS = 200
_LEAST_WEIGHT = 0.001


def mirror_finding(fit: Fit) -> Finding | None:
    """A remark that suggests a `require` line, if the posterior gives weight to a mirror solution."""
    model, draws = fit.prepared, fit.posterior.draws
    in_unit_range = [v for v in model.unknowns if tuple(v.node.span) == (0, 1) and not v.event_dims]
    classes = [v for v in in_unit_range if v.discrete]
    probabilities = [v for v in in_unit_range if not v.discrete]
    if len(probabilities) < 3:
        return None
    width = widest(part for variable in model.random.values() for part in variable.inputs)
    step = max(1, draws.count // int(np.clip(_MOST_CELLS // width, 10, _DRAWS)))
    sample = {v.name: np.asarray(draws.values[v.name][..., ::step], float) for v in model.unknowns}
    statements = [*model.observed, *classes]
    mirrors: list[Mirror] = [{v.name: (v.name, True) for v in classes}]
    for statement in sorted(statements, key=lambda statement: len(statement.parents)):
        parents = [v for v in probabilities if v.name in statement.parents]
        wider = (each for mirror in mirrors for each in _extended(mirror, parents, probabilities))
        mirrors = list(islice(wider, _MOST_MIRRORS))
        if len(mirrors) == _MOST_MIRRORS or len(mirrors) * widest(statement.inputs) > _MOST_EVALUATIONS:
            return None
        if not (mirrors := _screened(statement, mirrors, sample)):
            return None
    likelihood, posterior = LogJoint(statements), LogJoint.of(model)
    changes = ({name: x for name, x in mirror.items() if x != (name, False)} for mirror in mirrors)
    for mirror in islice(
        (each for each in changes if _swaps_and_reflects(each, probabilities)), _MOST_CONFIRMED
    ):
        if np.isclose(likelihood(_image(sample, mirror)), likelihood(sample), rtol=1e-9).mean() <= 0.9:
            continue
        with np.errstate(all="ignore"):
            # Each draw and its image share some mass. This is the smaller one's part of it.
            weight = np.nanmean(
                1 / (1 + np.exp(np.abs(posterior(_image(sample, mirror)) - posterior(sample))))
            )
        if weight > _LEAST_WEIGHT:
            return _advice(model, mirror, float(weight))
    return None


def _extended(mirror: Mirror, wanted: Sequence[Random], variables: Sequence[Random]) -> Iterator[Mirror]:
    """Every way for the map to leave, reflect or swap the `wanted` too, and still be its own inverse."""
    first = next((variable for variable in wanted if variable.name not in mirror), None)
    if first is None:
        yield mirror
        return
    for partner in (v for v in variables if v.name not in mirror and v.dims == first.dims):
        for reflects in (True, False):
            pair = {first.name: (partner.name, reflects), partner.name: (first.name, reflects)}
            yield from _extended(mirror | pair, wanted, variables)


def _swaps_and_reflects(mirror: Mirror, variables: Sequence[Random]) -> bool:
    return len({v.name == mirror[v.name][0] for v in variables if v.name in mirror}) == 2


def _image(values: dict[str, Array], mirror: Mirror) -> dict[str, Array]:
    moved = {
        name: 1 - values[source] if reflects else values[source]
        for name, (source, reflects) in mirror.items()
    }
    return values | moved


def _screened(statement: Random, mirrors: list[Mirror], sample: dict[str, Array]) -> list[Mirror]:
    """The maps that leave the statement's density as it is at one draw."""
    density, point = LogJoint([statement]), {name: values[..., :1] for name, values in sample.items()}
    is_same = np.empty(len(mirrors), dtype=bool)
    for part in slices(len(mirrors), max(widest(statement.inputs), *(x.size for x in point.values()))):
        images = [_image(point, mirror) for mirror in mirrors[part]]
        found = density({name: np.concatenate([image[name] for image in images], -1) for name in point})
        is_same[part] = np.isclose(found, density(point), rtol=1e-9)
    return [mirrors[index] for index in np.flatnonzero(is_same)]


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
