"""Frozen records of what was found: all that plots, pages and the terminal may read."""
