"""From a table and a formula to checked arrays. This layer knows nothing of inference."""

from bayeslin.design import tables
from bayeslin.design.build import build_design
from bayeslin.design.rank import independent_columns
from bayeslin.design.records import Design, Rows, SmoothTerm

__all__ = ["Design", "Rows", "SmoothTerm", "build_design", "independent_columns", "tables"]
