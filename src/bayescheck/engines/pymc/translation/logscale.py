"""Translate expressions over variables whose values have underflowed, from their logs and logits.

Under Gamma(0.001, 0.001) half of all draws are 0 as floats, though their logs are far apart.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from bayescheck.engines.pymc.translation.tensors import Labelled, Translator, batched, shared
from bayescheck.graph import (
    COMPARISONS,
    Along,
    Array,
    Constant,
    Dim,
    Expression,
    Variable,
    apply,
    fold,
    range_of,
    rebuilt,
    variables_in,
    where,
)
from bayescheck.model import Model


def is_proportion(expression: Expression) -> bool:
    """Whether its digits are kept as a logit. Those of other positive quantities are kept as a log."""
    lower, upper, _ = range_of(expression)
    return lower >= 0 and upper <= 1


@dataclass(frozen=True)
class _Forms:
    """A node's value, and its log and its logit where they have digits that the value may lack."""

    value: Expression
    log: Expression | None = None
    logit: Expression | None = None
    is_lossy: bool = False

    @classmethod
    def of_log(cls, log: Expression) -> "_Forms":
        return cls(apply(np.exp, log), log, is_lossy=True)

    @classmethod
    def of_logit(cls, odds: Expression) -> "_Forms":
        return cls(apply(expit, odds), -apply(np.logaddexp, 0, -odds), odds, is_lossy=True)

    def as_log(self) -> Expression:
        return apply(np.log, self.value) if self.log is None else self.log

    def as_logit(self) -> Expression:
        if self.logit is not None:
            return self.logit
        return apply(logit, self.value) if self.log is None else self.log - np.log(-np.expm1(self.log))


class LogScale(Translator):
    """A translator for draws, each (*dims, batch). `digits` holds the logs or logits of some of them."""

    def __init__(
        self, model: Model, values: Mapping[str, Array], digits: Mapping[str, Array], batch: Dim
    ) -> None:
        super().__init__(batched(model, values, batch).values)
        self._forms: dict[Expression, _Forms] = {}
        self._given: dict[str, _Forms] = {}
        for name in digits.keys() & values.keys():
            node = model.random[name].node
            exact = Variable(f"digits of {name}", node.dims)
            self.values[exact.name] = Labelled(shared(digits[name]), (*node.dims, batch))
            self._given[name] = (_Forms.of_logit if is_proportion(node) else _Forms.of_log)(exact)

    def __call__(self, expression: Expression) -> Labelled:
        return super().__call__(self._forms_of(expression).value if self._given else expression)

    def digits(self, expression: Expression) -> Labelled | None:
        """The expression's logit or log, if that can be had without its value."""
        if not self._given or (forms := self._forms_of(expression)).log is None:
            return None
        return super().__call__(forms.as_logit() if is_proportion(expression) else forms.log)

    def _forms_of(self, expression: Expression) -> _Forms:
        return fold(expression, self._visit, self._forms)

    def _visit(self, node: Expression, parts: list[_Forms]) -> _Forms:
        if isinstance(node, Variable):
            return self._given.get(node.name, _Forms(node))
        values = [part.value for part in parts]
        plain, op = rebuilt(node, values), node.op
        if op in ("exp", "expit"):
            forms = (_Forms.of_log if op == "exp" else _Forms.of_logit)(values[0])
            return replace(forms, is_lossy=not self._given.keys().isdisjoint(variables_in(node)))
        if not any(part.is_lossy for part in parts):
            return _Forms(plain)
        if op in COMPARISONS | {"argmin", "argmax"}:
            return _Forms(self._ordered(node, parts, plain))
        if node.carried or op in ("minimum", "maximum", "min", "max"):
            return self._chosen(node, parts) or _Forms(plain, is_lossy=True)
        return self._computed(node, op, parts) or _Forms(plain, is_lossy=True)

    def _scale(self, nodes: list[Expression]) -> Callable[[_Forms], Expression] | None:
        """The increasing map under which all of `nodes` keep their digits."""
        parts = list(map(self._forms_of, nodes))
        if any(self.range(node).lower < 0 for node in nodes) or any(map(_is_beyond_repair, parts)):
            return None
        has_logit = any(part.logit is not None for part in parts)
        return _Forms.as_logit if has_logit and all(map(is_proportion, nodes)) else _Forms.as_log

    def _ordered(self, node: Expression, parts: list[_Forms], plain: Expression) -> Expression:
        """A comparison, or the place of an extreme. It is undefined where lost digits would decide it."""
        sides = list(node.children)
        if len(sides) == 2 and _is_literal(sides[1], 0) and sides[0].op == "subtract":
            sides = list(sides[0].children)
        if (scale := self._scale(sides)) is not None:
            return node.with_children([scale(self._forms_of(side)) for side in sides])
        if isinstance(node, Along):
            best = Along("min" if node.op == "argmin" else "max", parts[0].value, node.dim)
            return where(Along("sum", apply(np.equal, parts[0].value, best), node.dim) > 1, np.nan, plain)
        return where(apply(np.equal, parts[0].value, parts[1].value), np.nan, plain)

    def _chosen(self, node: Expression, parts: list[_Forms]) -> _Forms | None:
        """The forms of a node that only picks among its operands, and so can pick among their logs."""
        children = node.children
        choices = node.carried or range(len(children))
        if (scale := self._scale([children[index] for index in choices])) is None:
            return None
        picked = node.with_children([scale(p) if i in choices else p.value for i, p in enumerate(parts)])
        return _Forms.of_logit(picked) if scale is _Forms.as_logit else _Forms.of_log(picked)

    def _computed(self, node: Expression, op: str, parts: list[_Forms]) -> _Forms | None:
        first, last, children = parts[0], parts[-1], node.children
        if op == "log1p" and children[0].op == "negative":
            odds = self._forms_of(children[0].children[0]).logit
            return None if odds is None else _Forms(_Forms.of_logit(-odds).as_log())
        if op == "subtract" and _is_literal(children[0], 1) and is_proportion(children[1]):
            return None if last.log is None else _Forms.of_logit(-last.as_logit())
        if op in ("log", "logit") and first.log is not None:
            return _Forms(first.log if op == "log" else first.as_logit())
        if op in ("power", "sqrt") and first.log is not None:
            return _Forms.of_log(first.log * (last.value if op == "power" else 0.5))
        if self._scale(list(children)) is None:
            return None
        if op == "divide" and children[1].op == "add" and children[0] in (terms := children[1].children):
            rest = terms[1] if terms[0] is children[0] else terms[0]
            if self._scale([rest]) is not None:
                return _Forms.of_logit(first.as_log() - self._forms_of(rest).as_log())
        if op in _ON_LOGS:
            return _Forms.of_log(apply(_ON_LOGS[op], first.as_log(), last.as_log()))
        if op == "prod":
            return _Forms.of_log(Along("sum", first.as_log(), *node.along))
        if op in ("sum", "mean"):
            log_sum = Along("logsumexp", first.as_log(), *node.along)
            return _Forms.of_log(log_sum if op == "sum" else log_sum - np.log(len(node.along[0])))
        return None


_ON_LOGS = {"multiply": np.add, "divide": np.subtract, "add": np.logaddexp}


def _is_beyond_repair(forms: _Forms) -> bool:
    return forms.is_lossy and forms.log is None


def _is_literal(node: Expression, value: float) -> bool:
    return isinstance(node, Constant) and not node.dims and bool(node.value == value)
