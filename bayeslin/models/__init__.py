"""Each kind of model, as a `Problem`."""
