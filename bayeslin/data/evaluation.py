"""The value of a checked expression on the rows of a table, always in float64.

formulaic's `eval` is not used, even on checked text. It takes `(a > 0) + (b > 0)` for "or", and
`log(-1) > 0` or a misspelt level for false; integers overflow in it, `9**9**9**9` hangs it, and its
`scale` knows no weights.
"""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from bayeslin.arrays import Floats, Ints
from bayeslin.data import limits, transforms
from bayeslin.data.columns import Labels, Values, as_labels, label, listed
from bayeslin.data.expressions import (
    ARITHMETIC,
    COMPARISONS,
    TERMS,
    Expression,
    column_of,
    function_name,
    text,
)
from bayeslin.errors import InputError, unknown


@dataclass
class Scope:
    """Complete rows to evaluate on. `state` gathers what transforms learn, and is reused if given.

    `rows` are the rows' positions in the user's table, for messages.
    """

    columns: Mapping[str, Values]
    rows: Ints
    weights: Floats | None = None
    state: dict[str, Any] = field(default_factory=dict)

    def variable(self, expression: Expression) -> Floats | Labels | dict[str, Floats]:
        """A linear term's variable: numbers, a factor, or a polynomial's or spline's columns."""
        if expression.function == "C":
            inner = expression.argument
            if inner.is_column:
                return as_labels(self.columns[inner.columns[0]], inner.label)
            values = self.numbers(inner)
            logical = isinstance(inner.node, ast.Compare)
            return as_labels(values.astype(bool) if logical else values, inner.label)
        if expression.function in transforms.EXPANSIONS:
            return self._expansion(expression)
        labels = self.labels(expression)
        return self.numbers(expression) if labels is None else labels

    def labels(self, expression: Expression) -> Labels | None:
        """The labels of an expression that is just a column of them."""
        values = self.columns[expression.columns[0]] if expression.is_column else None
        return values if isinstance(values, Labels) else None

    def numbers(self, expression: Expression) -> Floats:
        """One finite number for each row."""
        with np.errstate(all="ignore"):
            values = self._per_row(expression.node)
        self._check_finite(values, expression)
        return values

    def _expansion(self, expression: Expression) -> dict[str, Floats]:
        x, function = self.numbers(expression.argument), expression.function or ""
        state = self.state.setdefault(expression.label, {})
        try:
            with np.errstate(all="ignore"):
                columns = transforms.expand(function, x, expression.options, state, self.weights)
        except InputError as error:
            raise InputError(f"Cannot compute {expression.label}. {error}") from error
        for column in columns.values():
            self._check_finite(column, expression)
        return columns

    def _check_finite(self, values: Floats, expression: Expression) -> None:
        usable = np.abs(values) < limits.MAX_MAGNITUDE
        if usable.all():
            return
        bad = np.flatnonzero(~usable)
        row = bad[0]
        cells = [
            f"{name} is {column[row]:g}"
            for name in expression.columns
            if not isinstance(column := self.columns[name], Labels)
        ]
        problem = "too large" if np.isfinite(values[row]) else "undefined or infinite"
        raise InputError(
            f"{expression.label} is {problem} in {len(bad):,} row(s), first in row "
            f"{self.rows[row] + 1}{', where ' if cells else ''}{' and '.join(cells)}. "
            "Correct or remove those rows, or change the expression."
        )

    def _per_row(self, node: ast.expr) -> Floats:
        value = self._number(node)
        return value if np.ndim(value) else np.full(len(self.rows), value)

    def _number(self, node: ast.expr) -> Any:
        value = self._value(node)
        if isinstance(value, Labels):
            raise InputError(
                f"{text(node)} holds labels ({listed(value.levels, 3)}) where numbers are needed. "
                "Use it as a plain term, or give a numeric column."
            )
        if isinstance(value, str):
            raise InputError(
                f"The text {value!r} stands where a number is needed. Text can only be compared "
                "with a column of labels; a column's name goes in `backticks`, not quotes."
            )
        return value

    def _value(self, node: ast.expr) -> Any:
        if (name := column_of(node)) is not None:
            column = self.columns[name]
            return column if isinstance(column, Labels) else column.astype(float, copy=False)
        match node:
            case ast.Constant(str(value)):
                return value
            case ast.Constant(int() | float() as value):
                return np.float64(value if value < limits.MAX_MAGNITUDE else np.inf)
            case ast.Attribute():
                return np.float64(np.pi)
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self._number(operand)
            case ast.UnaryOp(operand=operand):
                return 1 - self._truth(operand)
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as op, right):
                combine = np.minimum if isinstance(op, ast.BitAnd) else np.maximum
                return combine(self._truth(left), self._truth(right))
            case ast.BinOp(left, op, right):
                return ARITHMETIC[type(op)](self._number(left), self._number(right))
            case ast.BoolOp(logic, values):
                combine = np.minimum if isinstance(logic, ast.And) else np.maximum
                return reduce(combine, map(self._truth, values))
            case ast.Compare(left, ops, rest):
                return reduce(np.minimum, map(self._compare, [left, *rest], ops, rest))
        assert isinstance(node, ast.Call)
        return self._call(node)

    def _truth(self, node: ast.expr) -> Any:
        value = self._number(node)
        if ((value != 0) & (value != 1) & ~np.isnan(value)).any():
            raise InputError(f"{text(node)} must be true or false, such as (x > 0).")
        return value

    def _compare(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Any:
        compare = COMPARISONS[type(op)]
        for side, other in ((left, right), (right, left)):
            column = self.columns.get(column_of(side) or "")
            named = isinstance(other, ast.Constant) and isinstance(op, ast.Eq | ast.NotEq)
            if isinstance(column, Labels) and named:
                level = label(ast.literal_eval(other))
                if level not in column.levels:
                    raise unknown(f"level of {text(side)}", level, column.levels)
                return compare(column.codes, column.levels.index(level)).astype(float)
        a, b = self._number(left), self._number(right)
        # An undefined value must stay undefined, or log(-1) > 0 would pass as false.
        return np.where(np.isnan(a) | np.isnan(b), np.nan, compare(a, b))

    def _call(self, call: ast.Call) -> Any:
        function = function_name(call)
        if function in TERMS:
            raise InputError(f"{text(call)} is a term for the right of ~, not a column of numbers.")
        if function in transforms.SCALINGS:
            x, key = self._per_row(call.args[0]), text(call)
            if key not in self.state:
                self.state[key] = transforms.scaling(function, x, self.weights)
            center, divisor = self.state[key]
            return (x - center) / divisor
        arguments = [self._number(argument) for argument in call.args]
        return arguments[0] if function == "I" else transforms.ELEMENTWISE[function][0](*arguments)
