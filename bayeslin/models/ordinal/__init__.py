"""Regressions of ordered categories."""
