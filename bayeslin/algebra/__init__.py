"""Linear algebra on batches of small problems. The loops are in `ext/`."""
