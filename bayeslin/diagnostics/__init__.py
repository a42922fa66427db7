"""Measuring a posterior against its Gaussian, and judging the result."""
