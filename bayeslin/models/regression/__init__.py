"""Generalised and partially linear regression."""
