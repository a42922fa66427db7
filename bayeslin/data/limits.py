"""Sizes past which input is refused, each checked before the memory is asked for."""

from bayeslin.errors import InputError

MAX_ROWS = 10_000_000
MAX_TABLE_COLUMNS = 20_000
MAX_FILE_BYTES = 2_000_000_000
MAX_COEFFICIENTS = 2_000
MAX_LEVELS = 1_000
MAX_CATEGORIES = 100
MAX_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
MAX_TOTAL = 10**13
"""Of counts, trials or weights. Past it, rounding hides the log likelihood's shape."""
MAX_FORMULA_LENGTH = 100_000
MAX_INTERACTION_ORDER = 6
MAX_NESTING = 100
MAX_DEGREE = 50
# Sums of squares of such numbers, and their inverses, still fit in a float64.
MAX_MAGNITUDE = 1e140
# Above this, a float64 no longer tells neighbouring whole numbers apart.
MAX_WHOLE = 2**53


def within(limit: int, found: int, what: str, way_out: str) -> None:
    """Refuse a count above its limit. `what` has a `{}` for the count."""
    if found > limit:
        raise InputError(
            f"{what.replace('{}', f'{found:,}', 1)}, above the limit of {limit:,}. {way_out}"
        )


def check_total(total: float) -> None:
    if total > MAX_TOTAL:
        raise InputError(
            f"The counts, trials or weights add up to {total:.3g}, above the limit of "
            f"{MAX_TOTAL:.0e}, past which rounding hides the likelihood's shape. Count in larger "
            'units, or model a positive amount with family="gamma".'
        )


def check_file_size(size: int) -> None:
    within(MAX_FILE_BYTES, size, "it holds {} bytes", "Keep the columns you need.")


def check_table_size(rows: int, columns: int) -> None:
    within(MAX_ROWS, rows, "The table has {} rows", "Take a sample, or use frequency weights.")
    within(MAX_TABLE_COLUMNS, columns, "The table has {} columns", "Keep those that you need.")


def check_sheet_size(rows: int, columns: int) -> None:
    check_table_size(rows, columns)
    way_out = "Delete any stray value far from the table, or save it as CSV."
    within(MAX_SHEET_CELLS, rows * columns, "its sheet spans {} cells", way_out)


def check_matrix_size(rows: int, columns: int) -> None:
    within(MAX_COEFFICIENTS, columns, "The formula gives {} columns", "Use fewer terms or levels.")
    within(MAX_CELLS, rows * columns, "The model matrix has {} cells", "Use fewer rows or terms.")
