"""One column of a table as numbers or labels, with its blanks found and its traps refused."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bayeslin.arrays import Ints, Mask
from bayeslin.data import limits
from bayeslin.data.quoting import quote, tidy
from bayeslin.errors import InputError

# "None" is absent on purpose: it is a level of pain, of treatment, of education.
BLANKS = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL"})

_NUMERAL = re.compile(r"[-+\u2212($€£¥\s]*[.,]?[0-9][0-9.,'\s]*([eE][-+]?\d+)?[%$€£¥)\s]*")
_DATE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|(.* days?,? )?(\d\d|\d+:\d\d):\d\d(\.\d+)?"
)
_MEASUREMENT = re.compile(r"(\W*|[A-Z]{3} )\d[\d.,:\s]*[^\d]*")
# What copying from a page or a terminal leaves on a label.
_DEBRIS = re.compile(r"</?[a-z]+>|\*\*|\x1b\[[\d;]*m|\s|\.$")
_MANY = 12


@dataclass(frozen=True, eq=False)
class Labels:
    """Row i has the level `levels[codes[i]]`."""

    codes: Ints
    levels: tuple[Any, ...]
    ordered: bool = False

    def __getitem__(self, rows: Any) -> "Labels":
        return Labels(self.codes[rows], self.levels, self.ordered)

    def in_use(self) -> "Labels":
        """The same rows, without the levels that none of them has."""
        used = np.bincount(self.codes, minlength=len(self.levels)) > 0
        if used.all():
            return self
        levels = tuple(level for level, kept in zip(self.levels, used, strict=True) if kept)
        return Labels((np.cumsum(used) - 1)[self.codes], levels, self.ordered)

    def recoded(self, levels: Sequence[Any], name: str) -> "Labels":
        """The same rows, coded by their position in `levels`."""
        position = {level: code for code, level in enumerate(levels)}
        codes = np.array([position.get(level, -1) for level in self.levels], np.intp)[self.codes]
        if (codes < 0).any():
            raise InputError(
                f"{name} has the level {self.levels[self.codes[codes.argmin()]]!r}, which is not "
                f"among the model's: {listed(levels)}. Correct it, or leave those rows out."
            )
        return Labels(codes, tuple(levels))

    def to_pandas(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, self.levels, self.ordered, validate=False)


type Values = NDArray[Any] | Labels


class Column(NamedTuple):
    """`values` mean nothing where `blank` is true."""

    values: Values
    blank: Mask


def listed(items: Sequence[Any], most: int = 8) -> str:
    return ", ".join(map(repr, items[:most])) + (", ..." if len(items) > most else "")


def plain(value: Any) -> Any:
    """A level as it is shown: 2, whether it was stored as 2 or as 2.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return int(value) if whole and abs(value) < limits.MAX_WHOLE else value


def label(value: Any) -> str:
    return tidy(str(plain(value)))


def as_labels(values: Values, name: str) -> Labels:
    """Numbers as a factor with its levels in rising order."""
    if isinstance(values, Labels):
        return values
    codes, levels = pd.factorize(values, sort=True)
    if values.dtype.kind == "f" and np.abs(levels).max(initial=0) >= limits.MAX_WHOLE:
        raise InputError(f"{name} has codes too long to tell apart as numbers. Store it as text.")
    return Labels(codes, tuple(map(plain, levels.tolist())))


def read_column(
    series: pd.Series, name: str, *, as_factor: bool = False, known: Iterable[str] | None = None
) -> Column:
    """`series` as booleans, numbers or labels.

    Text that looks like a spoilt measurement is refused, unless the column is categorical or the
    user has asked for a factor (`as_factor`). `known` labels, those of a fitted model, are never
    taken for blanks.
    """
    if known is not None and series.dtype.kind == "f":
        _refuse_lost_zeros(series, known, name)
    series = _ordinary(series, as_factor=as_factor, known=known)
    dtype = series.dtype
    if dtype.kind in "biuf":
        if isinstance(dtype, np.dtype):
            values = series.to_numpy()
            blank = np.zeros(len(values), bool)
        else:
            blank = series.isna().to_numpy()
            kind = {"b": bool, "f": float}.get(dtype.kind, int)
            values = series.array.to_numpy(dtype=kind, na_value=kind())
        return _floats(values, blank, name) if dtype.kind == "f" else Column(values, blank)
    declared = isinstance(dtype, pd.CategoricalDtype)
    try:
        codes, distinct = (
            (series.array.codes, dtype.categories) if declared else pd.factorize(series)
        )
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"Column {name!r} holds lists or records, not single values.") from error
    cells = distinct.tolist()
    if declared:
        # pandas reads Stata's measurement with one labelled code, 99 = "refused", as a mixture.
        declared = not distinct.inferred_type.startswith("mixed")
    elif known is None and (numbers := _object_numbers(codes, cells, name)) is not None:
        return numbers
    texts = [label(cell) for cell in cells]
    blanks = {""} if declared else BLANKS.difference(() if known is None else known)
    levels = [text for text in dict.fromkeys(texts) if text not in blanks]
    position = {text: code for code, text in enumerate(levels if declared else sorted(levels))}
    codes = np.array([*(position.get(text, -1) for text in texts), -1], np.intp)[codes]
    column = Column(Labels(codes, tuple(position), declared and bool(dtype.ordered)), codes < 0)
    if not declared and known is None and "NA" in texts:
        _refuse_ambiguous_na(levels, name)
    if not (declared or as_factor) and levels:
        _refuse_false_factor(codes, tuple(position), name, timed=dtype.kind in "mM")
    return column


def _ordinary(series: pd.Series, *, as_factor: bool, known: Iterable[str] | None) -> pd.Series:
    """A sparse, Arrow-coded or Decimal column in the usual type that loses nothing."""
    if isinstance(series.dtype, pd.SparseDtype):
        return series.sparse.to_dense()
    if getattr(getattr(series.dtype, "pyarrow_dtype", None), "ordered", False):
        return series.array.__arrow_array__().to_pandas()
    if as_factor and series.dtype == object and pd.api.types.infer_dtype(series) == "decimal":
        # As codes, 1.1 and 1.10 differ, though they are equal as numbers.
        texts = series.map(str, na_action="ignore")
        fitted = known is not None and texts.isin(list(known)).any()
        if (
            fitted
            or texts.nunique() > series.nunique()
            or series.dropna().abs().max() >= limits.MAX_WHOLE
        ):
            return texts
    return series


def _refuse_lost_zeros(series: pd.Series, known: Iterable[str], name: str) -> None:
    """The number 1.1 may have been written 1.10, which is another of the `known` levels."""
    twins = {float(text): text for text in known if re.fullmatch(r"\d+\.\d*[1-9]0+", text)}
    for number in series[series.isin(list(twins))].head(1):
        raise InputError(
            f"Column {name!r} has the number {number}, and the model has the level "
            f"{twins[number]!r}. Give the column as text, so that they can be told apart."
        )


def with_sorted_levels(series: pd.Series) -> pd.Series:
    """For a categorical whose levels come in the order of the rows, which must not matter."""
    return series.cat.reorder_categories(sorted(series.cat.categories))


def _floats(values: NDArray[Any], blank: Mask, name: str) -> Column:
    values = values.astype(np.float64, copy=False)
    if not np.isfinite(values).all():
        if (infinite := np.isinf(values)).any():
            raise InputError(
                f"Column {name!r} is infinite in row {infinite.argmax() + 1}. "
                "Correct the value, or leave the cell blank to drop the row."
            )
        blank = blank | np.isnan(values)
    return Column(values, blank)


def _object_numbers(codes: Ints, cells: list[Any], name: str) -> Column | None:
    """Python's own numbers or booleans in an object column, if it holds nothing else."""
    blank = [isinstance(cell, str) and tidy(cell) in BLANKS for cell in cells]
    filled = [cell for cell, is_blank in zip(cells, blank, strict=True) if not is_blank]
    if not all(isinstance(cell, Real | Decimal | np.bool_) for cell in filled):
        return None
    logical = filled and all(isinstance(cell, bool | np.bool_) for cell in filled)
    values = np.zeros(len(cells) + 1)
    # Going through Decimal turns an integer too large for a float into infinity, not an error.
    values[:-1][np.logical_not(blank)] = [Decimal(c) if isinstance(c, int) else c for c in filled]
    rows = np.array([*blank, True])[codes]
    return Column(values[codes] == 1, rows) if logical else _floats(values[codes], rows, name)


def _refuse_ambiguous_na(levels: list[str], name: str) -> None:
    codes = [level for level in levels if re.fullmatch("[A-Z]{2,5}", level)]
    if 2 * len(codes) > len(levels) and not {"NO", "YES", "TRUE", "FALSE", "MALE"} & set(codes):
        raise InputError(
            f"Column {name!r} has 'NA' among codes such as {listed(codes, 3)}, so it may be a code "
            "or a blank. Empty those cells, rename the code, or make the column categorical."
        )


def _refuse_false_factor(codes: Ints, levels: tuple[str, ...], name: str, *, timed: bool) -> None:
    """Refuse text that would become a factor by accident."""
    counts = np.bincount(codes[codes >= 0], minlength=len(levels))
    keep = f"If these are categories, write C({quote(name)})."

    def matches(pattern: re.Pattern[str]) -> Mask:
        return np.array([pattern.fullmatch(level) is not None for level in levels])

    def most(found: Mask) -> bool:
        return bool(2 * counts[found].sum() > counts.sum())

    if timed or most(matches(_DATE)):
        raise InputError(
            f"Column {name!r} holds dates or times, such as {levels[0]!r}. Turn them into numbers "
            f"in the unit that you mean, such as days since the start. {keep}"
        )
    numeral = matches(_NUMERAL)
    if numeral.all():
        marked = [level for level in levels if not level.isdecimal()]
        raise InputError(
            f"Column {name!r} holds numbers as text, such as {listed(marked or levels, 3)}. Store "
            "them as plain numbers: a point for decimals, and no thousands separators, currency "
            "or percent signs. For a file, set decimal, in bl.read or on the command line, if the "
            f"mark is in doubt. {keep}"
        )
    if most(numeral) or (numeral.sum() > _MANY and 2 * numeral.sum() > len(levels)):
        row = int(((codes >= 0) & ~numeral[codes]).argmax())
        raise InputError(
            f"Column {name!r} holds numbers, but also text in {counts[~numeral].sum()} row(s), "
            f"first {levels[codes[row]]!r} in row {row + 1}. Correct or empty those cells. {keep}"
        )
    if len(levels) > _MANY and most(matches(_MEASUREMENT)):
        raise InputError(
            f"Column {name!r} holds numbers with units or signs, such as {listed(levels, 3)}. "
            f"Store the bare numbers. {keep}"
        )
    if len(levels) > _MANY and 2 * len(levels) > counts.sum():
        raise InputError(
            f"Column {name!r} has {len(levels):,} different texts in {counts.sum():,} rows, like "
            f"an identifier or a remark. Leave it out of the formula. {keep}"
        )
    spelling: dict[str, str] = {}
    for level in levels:
        key = _DEBRIS.sub("", unicodedata.normalize("NFKC", level).casefold())
        if spelling.setdefault(key, level) != level:
            raise InputError(
                f"Column {name!r} has both {spelling[key]!r} and {level!r}. Spell them alike, or "
                f"if they are different categories, write C({quote(name)})."
            )
