"""Take gradients that survive the edges of a support, where PyTensor's would be NaN."""

from typing import Any

import pytensor.tensor as pt
from pytensor.graph import Apply, FunctionGraph, Op, rewrite_graph
from pytensor.graph.rewriting.basic import PatternNodeRewriter, in2out, node_rewriter

from bayescheck.engines.pymc.translation.tensors import Tensor

SLIGHT_FORCE = 1e-6


class _Shield(Op):
    """The identity, which passes back a gradient of 0 in place of NaN. It never gets as far as running."""

    __props__ = ()

    def make_node(self, *inputs: Tensor) -> Apply:
        return Apply(self, inputs, [inputs[0].type()])

    def perform(self, node: Apply, inputs: Any, outputs: Any) -> None:
        outputs[0][0] = inputs[0].copy()

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Tensor]:
        return [pt.switch(pt.isnan(cotangents[0]), 0.0, cotangents[0])]


_shield = _Shield()


@node_rewriter([pt.log, pt.log1p, pt.sqrt])
def _shield_operand(graph: Any, node: Apply) -> list[Tensor] | None:
    """A log(0) that a switch then discards, as in Binomial(n, 0), has the gradient 0 / 0."""
    (operand,) = node.inputs
    if operand.owner is None or operand.owner.op == _shield or operand.type.dtype != "float64":
        return None
    return [node.op(_shield(operand))]


# PyTensor leaves this form until after the gradient, which for a Beta is then NaN beyond x = 37.
_stable_log1p = PatternNodeRewriter(
    (pt.log1p, (pt.mul, -1.0, (pt.sigmoid, "x"))), (pt.neg, (pt.softplus, "x")), allow_multiple_clients=True
)
_unshield = PatternNodeRewriter((_shield, "x"), "x", allow_multiple_clients=True)


def stabilised(outputs: list[Tensor]) -> list[Tensor]:
    """The graph with -softplus(x) for log(1 - sigmoid(x)), and the like."""
    graph = FunctionGraph(outputs=outputs, copy_inputs=False)
    rewrite_graph(graph, include=("canonicalize", "stabilize"), custom_rewrite=in2out(_stable_log1p))
    return list(graph.outputs)


def gradient_of(log_density: Tensor, position: Tensor) -> Tensor:
    """Leapfrog is valid under any force, so a slight one replaces NaN, and 0, which nutpie refuses."""
    shielded = _rewritten(log_density, _shield_operand)
    gradient = _rewritten(pt.grad(shielded, position, disconnected_inputs="ignore"), _unshield)
    return pt.switch(abs(gradient) > 0, gradient, SLIGHT_FORCE)


def _rewritten(tensor: Tensor, rewriter: Any) -> Tensor:
    graph = FunctionGraph(outputs=[tensor], copy_inputs=False)
    in2out(rewriter).rewrite(graph)
    return graph.outputs[0]
