"""Public data sets for the examples, each with its credit and licence."""

from pathlib import Path

import pandas as pd

from bayeslin.arguments import one_of
from bayeslin.data.tables import read_table

__all__ = ["describe", "load", "names"]

_STATSMODELS = "public domain, as declared by statsmodels"
# What it holds, credit, licence.
_ABOUT = {
    "challenger": (
        "O-ring damage and launch temperature (°F) on 23 space shuttle flights.",
        "Presidential Commission on the Challenger accident (1986); "
        "Dalal, Fowlkes and Hoadley (1989)",
        "public record",
    ),
    "engel": (
        "Food spending and income of 235 households.",
        "Koenker and Bassett (1982)",
        _STATSMODELS,
    ),
    "nhefs": (
        "Quitting smoking (qsmk), weight gain (wt82_71, 63 blanks) and death among 1,629 smokers.",
        "NHANES I Epidemiologic Follow-up Study (CDC), as prepared by Hernán and Robins; "
        "from the causaldata package",
        "MIT",
    ),
    "randhie": (
        "Visits to a doctor (mdvis), insurance terms and health in 20,190 records.",
        "RAND Health Insurance Experiment; Cameron and Trivedi (2005)",
        _STATSMODELS,
    ),
    "stackloss": (
        "Ammonia lost by an oxidation plant on 21 days, some of them outliers.",
        "Brownlee (1965)",
        _STATSMODELS,
    ),
}


def names() -> tuple[str, ...]:
    """The names that `load` and `describe` take."""
    return tuple(_ABOUT)


def load(name: str) -> pd.DataFrame:
    """A fresh copy of a data set, such as `load("nhefs")`."""
    path = Path(__file__).with_name(f"{one_of('data set', name, _ABOUT)}.csv")
    table = read_table(path)
    table.attrs.clear()  # Its advice on how to read the file is of no use here.
    return table


def describe(name: str) -> str:
    """What a data set holds, whom to credit, and its licence."""
    summary, credit, licence = _ABOUT[one_of("data set", name, _ABOUT)]
    return f"{summary}\nCredit: {credit}.\nLicence: {licence}."
