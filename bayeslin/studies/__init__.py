"""Simulate, fit, summarise, recommend."""
