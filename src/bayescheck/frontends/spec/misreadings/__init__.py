"""Refuse a valid spec that is unlikely to mean what its author meant."""
