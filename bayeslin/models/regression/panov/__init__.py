"""Panov's theorems and predictions, applied to a regression."""
