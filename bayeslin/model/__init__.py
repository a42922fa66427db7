"""One immutable description of a model, which gives both its NumPy density and its PyMC graph."""
