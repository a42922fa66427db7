"""Figures. Each function draws one result on an `ax` and computes nothing."""
