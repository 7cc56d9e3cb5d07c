"""Adaptive quadrature along nested lines."""
