"""Posteriors that are finite mixtures of products of Betas, as with an imperfect test."""
