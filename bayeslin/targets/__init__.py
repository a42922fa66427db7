"""The quantities of interest, a file for each kind."""
