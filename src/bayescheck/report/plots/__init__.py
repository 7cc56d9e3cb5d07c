"""Figures of fits and checks. A panel draws on one axes, and a figure is a list of panels."""
