"""From a table and a formula to checked arrays. This layer knows nothing of inference."""

from bayeslin.data import tables
from bayeslin.data.build import build_design
from bayeslin.data.groups import Absorbed, Grouping
from bayeslin.data.rank import independent_columns
from bayeslin.data.records import Design, Rows, SmoothTerm
from bayeslin.data.response import Censoring
from bayeslin.data.tables import read

__all__ = [
    "Absorbed",
    "Censoring",
    "Design",
    "Grouping",
    "Rows",
    "SmoothTerm",
    "build_design",
    "independent_columns",
    "read",
    "tables",
]
