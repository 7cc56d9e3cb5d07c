"""The posterior of a whole model, from those of its independent parts."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logit

from bayescheck.engines.grid.parts.splitting import Part
from bayescheck.graph import Array, Kernel, cell_count, shape_of
from bayescheck.model import Model, Random
from bayescheck.results.draws import Draws
from bayescheck.results.marginals import Marginal
from bayescheck.results.posterior import Mode, Posterior, Step

_MOST_EXPLAINED = 4


@dataclass(frozen=True)
class Joined(Marginal):
    """Marginals that each cover some `cells` of one variable."""

    marginals: Sequence[Marginal]
    cells: Sequence[Array]
    error: float | None

    def _gathered(self, pieces: Sequence[Array]) -> Array:
        return np.concatenate(pieces)[np.argsort(np.concatenate(self.cells))]

    def _each(self, method: str, points: Array) -> Array:
        rows = np.broadcast_to(points, (sum(map(len, self.cells)), np.shape(points)[-1]))
        pairs = zip(self.marginals, self.cells, strict=True)
        return self._gathered([getattr(marginal, method)(rows[cells]) for marginal, cells in pairs])

    def moments(self) -> tuple[Array, Array]:
        means, sds = zip(*(marginal.moments() for marginal in self.marginals), strict=True)
        return self._gathered(means), self._gathered(sds)

    def cdf(self, x: Array) -> Array:
        return self._each("cdf", x)

    def quantile(self, q: Array) -> Array:
        return self._each("quantile", q)

    def density(self, x: Array) -> Array:
        return self._each("density", x)

    def mode(self) -> Array:
        return self._gathered([marginal.mode() for marginal in self.marginals])

    def shortest(self, mass: float) -> Array:
        return self._gathered([marginal.shortest(mass) for marginal in self.marginals])

    def table(self) -> tuple[Array, Array] | None:
        tables = [table for marginal in self.marginals if (table := marginal.table()) is not None]
        if len(tables) < len(self.marginals):
            return None
        values = np.unique(np.concatenate([own for own, _ in tables]))
        return values, self.density(values)


def join(model: Model, solved: Sequence[tuple[Part, Posterior]]) -> Posterior:
    """Join the parts' posteriors, which must have equally many draws, made independently."""
    posteriors = [posterior for _, posterior in solved]
    evidences = [p.log_evidence for p in posteriors if p.log_evidence is not None]
    has_evidence = len(evidences) == len(posteriors)
    marginals, finite_moments = {}, {}
    for name in model.reported:
        holders = [(part.cells[name], posterior) for part, posterior in solved if name in part.cells]
        if moments := [int(np.min(p.finite_moments[name])) for _, p in holders if name in p.finite_moments]:
            finite_moments[name] = min(moments)
        elif holders and all(name in p.marginals for _, p in holders):
            own = [p.marginals[name] for _, p in holders]
            error = max((marginal.error for marginal in own if marginal.error is not None), default=None)
            marginals[name] = Joined(own, [cells for cells, _ in holders], error) if own[1:] else own[0]
    diagnostics = {
        key: combine(float(p.diagnostics.get(key, 0)) for p in posteriors)
        for key, combine in (("axes", max), ("states", max), ("evaluations", sum))
    }
    return Posterior(
        "grid",
        _draws(model, solved),
        marginals,
        answers={text: answer for p in posteriors for text, answer in p.answers.items()},
        finite_moments=finite_moments,
        log_evidence=sum(evidences) if has_evidence else None,
        evidence_error=sum(p.evidence_error or 0 for p in posteriors) if has_evidence else None,
        modes=tuple(mode for part, posterior in solved for mode in _modes(model, part, posterior)),
        notes=tuple(dict.fromkeys(note for p in posteriors for note in p.notes)),
        diagnostics={"parts": len(solved), **diagnostics},
        explain=partial(list, _steps(posteriors)),
    )


def _draws(model: Model, solved: Sequence[tuple[Part, Posterior]]) -> Draws:
    count = solved[0][1].draws.count

    def gathered(variable: Random, kept: Sequence[Mapping[str, Array]], link: Kernel) -> Array:
        """The draws of all parts on one scale: as a part `kept` them, or else by `link` from its values."""
        name, whole = variable.name, np.empty((cell_count(variable.dims), count))
        for (part, posterior), own in zip(solved, kept, strict=True):
            if name in part.cells:
                draws = own[name] if name in own else link(posterior.draws.values[name])
                whole[part.cells[name]] = draws.reshape(-1, count)
        return whole.reshape(*shape_of(variable.dims), count)

    def on_scale(scale: str, link: Kernel) -> dict[str, Array]:
        kept = [getattr(posterior.draws, scale) for _, posterior in solved]
        return {v.name: gathered(v, kept, link) for v in model.unknowns if any(v.name in own for own in kept)}

    values = on_scale("values", np.asarray)
    return Draws(values, count, logs=on_scale("logs", np.log), logits=on_scale("logits", logit))


def _modes(model: Model, part: Part, posterior: Posterior) -> Iterator[Mode]:
    def widened(name: str, bound: Array, elsewhere: float) -> Array:
        whole = np.full(shape_of(model.random[name].dims), elsewhere)
        whole.put(part.cells[name], bound)
        return whole

    for mode in posterior.modes:
        box = {n: (widened(n, low, -np.inf), widened(n, high, np.inf)) for n, (low, high) in mode.box.items()}
        yield Mode(mode.share, box)


def _steps(posteriors: Sequence[Posterior]) -> list[Step]:
    shown = f" These are the first {_MOST_EXPLAINED}." if len(posteriors) > _MOST_EXPLAINED else ""
    opening = Step(
        f"The model falls into {len(posteriors)} parts that share no unknown. Each is solved by itself, "
        f"and their evidences multiply.{shown}"
    )
    return [opening, *(step for posterior in posteriors[:_MOST_EXPLAINED] for step in posterior.explain())]
