"""A user's own PyMC model, as a plain log density over one unconstrained vector."""
