"""Regressions of censored responses, and of times to an event."""
