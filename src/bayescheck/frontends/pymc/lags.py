"""Restate what a series reads of itself as lags, however its author sliced, joined or scanned it."""

import numpy as np

from bayescheck.frontends.pymc.interpreter import Unreadable
from bayescheck.graph import Array, Constant, Dim, Expression, Select, Variable, variables_in, where
from bayescheck.graph.recursion import Recursion, solved
from bayescheck.graph.steps import lag
from bayescheck.numeric.evaluate import constant_value


class Lags:
    """Moves selections down to the variables, where each one of `series` must come to a lag along `time`."""

    def __init__(self, series: Variable, time: Dim) -> None:
        self.series, self.time, self.steps = series, time, np.arange(len(time))
        self._recursions: dict[str, tuple[Variable, int, Expression]] = {}
        """For the stand-in of a recursion: its series along `time`, its first step there, its equation."""
        self._memo: dict[tuple[Expression, Dim | None, bytes], Expression] = {}

    def __call__(self, node: Expression, dim: Dim | None, at: Array, is_read: Array) -> Expression:
        """For each step, `node` at the position `at` of `dim`. Only the steps `is_read` matter."""
        key = node, dim, at.tobytes() + is_read.tobytes()
        if key not in self._memo:
            self._memo[key] = self._moved(node, dim, at, is_read)
        return self._memo[key]

    def _moved(self, node: Expression, dim: Dim | None, at: Array, is_read: Array) -> Expression:
        is_own = not {self.series.name, *self._recursions}.isdisjoint(variables_in(node))
        if not is_own and (dim not in node.dims or not node.varies or isinstance(node, Variable)):
            return self._picked(node, dim, at)
        if dim is self.time or self.time not in node.dims:
            if isinstance(node, Variable) and dim in node.dims:
                return self._lagged(node, dim, at, is_read)
            if isinstance(node, Recursion) and node.dim is dim and is_own:
                return self._solved(node, at, is_read)
            if isinstance(node, Select) and (found := self._selected(node, dim, at, is_read)) is not None:
                return found
            if node.op == "where" and not node.children[0].varies and {*node.children[0].dims} <= {dim}:
                return self._chosen(node, dim, at, is_read)
            if node.op == "expand":
                return self(node.children[0], dim, at, is_read)
            if node.children and dim not in node.along:
                return node.with_children([self(child, dim, at, is_read) for child in node.children])
        if is_own:
            raise _not_in_steps()
        return self._picked(node, dim, at)

    def _picked(self, node: Expression, dim: Dim | None, at: Array) -> Expression:
        if dim is None or dim not in node.dims or (dim is self.time and np.array_equal(at, self.steps)):
            return node
        picked = Select(node, (dim,), [Constant(dim.values[at], (self.time,))])
        return picked if node.varies else Constant(constant_value(picked, picked.dims), picked.dims)

    def _selected(self, node: Select, dim: Dim | None, at: Array, is_read: Array) -> Expression | None:
        keys = dict(zip(node.along, node.keys, strict=True))
        moving = [d for d, key in keys.items() if dim in key.dims or (d is self.time and not key.dims)]
        if len(moving) != 1 or keys[moving[0]].varies or dim in node.kept:
            is_fixed_table = dim not in node.kept and self.series.name not in variables_in(node.source)
            keys = {d: self(key, dim, at, is_read) for d, key in keys.items()} if is_fixed_table else {}
            return Select(node.source, node.along, list(keys.values())) if moving and keys else None
        if {*(key := keys.pop(inner := moving[0])).dims} - {dim}:
            return None
        labels = constant_value(self._picked(key, dim, at), (self.time,))
        source = self(node.source, inner, inner.positions(labels)[0], is_read)
        keys = {d: self(key, dim, at, is_read) for d, key in keys.items() if d in source.dims}
        return Select(source, tuple(keys), list(keys.values())) if keys else source

    def _chosen(self, node: Expression, dim: Dim | None, at: Array, is_read: Array) -> Expression:
        condition, then, otherwise = node.children
        holds = constant_value(self._picked(condition, dim, at), (self.time,)) != 0
        cases = ((holds & is_read, then), (~holds & is_read, otherwise))
        return self.by_step([(own, self(branch, dim, at, own)) for own, branch in cases if own.any()])

    def by_step(self, cases: list[tuple[Array, Expression]]) -> Expression:
        """Each expression at the steps that it comes with. The earliest also fills the steps left over."""
        (_, result), *later = sorted(cases, key=lambda case: case[0].argmax())
        for own, expression in later:
            first, step = own.argmax(), Constant(self.time.values, (self.time,))
            holds = step >= self.time.values[first] if own[first:].all() else Constant(own, (self.time,))
            result = result if expression.identity == result.identity else where(holds, expression, result)
        return result

    def _lagged(self, node: Variable, dim: Dim | None, at: Array, is_read: Array) -> Expression:
        series, first, equation = self._recursions.get(node.name, (self.series, 0, node))
        if series is self.series and dim is not self.time:
            raise _not_in_steps()
        cases, is_early = [], at + first < 0
        if (own := is_read & is_early).any():
            cases.append((own, self(equation, dim, at, own)))
        if (own := is_read & ~is_early).any():
            if (steps := self._distance(at, own) - first) < 1:
                raise _not_in_steps()
            cases.append((own, lag(series, self.time, steps)))
        return self.by_step(cases)

    def _solved(self, node: Recursion, at: Array, is_read: Array) -> Expression:
        dim, first = node.dim, self._distance(at, is_read)
        old = Variable(f"{self.series.name} recursion {len(self._recursions)}", node.dims)
        new = Variable(f"{old.name} in time", (self.time, *node.dims[1:]))
        equation = node.whole(node.step, {steps: lag(old, dim, steps) for steps in node.pasts})
        self._recursions[old.name] = new, first, equation
        is_needed = (self.steps >= first) & (self.steps <= self.steps[is_read][-1])
        moved = self(equation, dim, np.clip(self.steps - first, 0, len(dim) - 1), is_needed)
        return solved({new: moved}, self.time)[new.name]

    def _distance(self, at: Array, is_read: Array) -> int:
        distance, *others = np.unique((self.steps - at)[is_read])
        if others:
            raise _not_in_steps()
        return int(distance)


def _not_in_steps() -> Unreadable:
    return Unreadable("it reads more of itself than single earlier steps")
