"""A model's own rows with one column changed, and the targets that compare their averages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data import Rows, changes
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.families.links import Identity, Inverse, Link, Log, Logit
from bayeslin.targets.averages import Average, RandomEffects
from bayeslin.targets.base import Curves, Target
from bayeslin.targets.logarithmic import Logarithmic
from bayeslin.terms.grouped import Grouped
from bayeslin.terms.matrix import ModelMatrix
from bayeslin.terms.smooth import Smooth

type Terms = tuple[tuple[float, Average], ...]
"""Averages, each with its multiplier. They come in pairs that share their rows."""

_NUDGE = 1e-4
"""A slope is a central difference over this many sds of its column, good to about eight digits."""
_ROUNDING = 1e-11
"""Weights that cancel to this share of their size are zero."""


def compared(
    matrix: ModelMatrix, family: Family, column: str, values: Sequence[Any]
) -> list[Terms]:
    """Each later value of the column against the first or, with no values, its slope."""
    if any(column in factor for factor in matrix.design.parts.absorbed):
        raise InputError(
            f"Changing {column!r} changes the absorbed effects, which are not estimated. For its "
            f"effect, write C({column}) before the bar."
        )
    if not values:
        return [_slope(matrix, family, column)]
    base, *others = (_set_to(matrix, family, column, value) for value in values)
    return [((1.0, each), (-1.0, base)) for each in others]


def _set_to(matrix: ModelMatrix, family: Family, column: str, value: Any) -> Average:
    rows = changes.set_to(matrix.design, column, value)
    for smooth, z in zip(matrix.smooths, rows.z, strict=True):
        low, high = smooth.basis.span
        if z.min() < low or z.max() > high:
            raise InputError(
                f"The data say nothing of {smooth.label} at {column} = {value}: "
                f"{smooth.variable} runs from {low:g} to {high:g}. Choose values in that range."
            )
    return _average(matrix, family, rows)


def _average(matrix: ModelMatrix, family: Family, rows: Rows, x: Floats | None = None) -> Average:
    """A row counts by its frequency, its trials and its sampling weight."""
    design, n = matrix.design, len(rows.x)
    factors = (design.weights, design.trials, design.sampling_weights)
    weights = np.prod([np.ones(n), *(each for each in factors if each is not None)], axis=0)
    groups, grouped = None, np.empty((n, 0))
    if design.groups:
        groups = RandomEffects(Grouped.build(design.groups), len(matrix.names) + len(family.free))
        grouped = np.hstack([rows.groups[i].x for i in groups.grouped.terms]) @ groups.grouped.basis
    return Average(
        family.link,
        matrix.user_columns(np.arange(len(matrix.names)), rows.x, rows.z) if x is None else x,
        np.zeros(n) if rows.offset is None else rows.offset,
        weights / weights.sum(),
        {smooth.label: z for smooth, z in zip(matrix.smooths, rows.z, strict=True)},
        grouped,
        groups,
    )


def _slope(matrix: ModelMatrix, family: Family, column: str) -> Terms:
    design = matrix.design
    rows, rates = changes.derivative(design, column)
    n = len(design.y) if design.weights is None else int(design.weights.sum())
    smooths = zip(matrix.smooths, rows.z, rates.z, strict=True)
    chords = [_chords(smooth, z, n) * rate[:, None] for smooth, z, rate in smooths]
    at = _average(matrix, family, rows)
    rate = _average(matrix, family, rates, np.hstack([rates.x, *chords]))
    step = _NUDGE * float(design.table[column].to_numpy(float).std())

    def moved(by: float) -> Average:
        parts = {k: getattr(at, k) + by * getattr(rate, k) for k in ("x", "offset", "grouped")}
        return replace(at, z={k: z + by * rate.z[k] for k, z in at.z.items()}, **parts)

    return (0.5 / step, moved(step)), (-0.5 / step, moved(-step))


def _chords(smooth: Smooth, z: Floats, n: int) -> Floats:
    """The slope of each basis function, across the sqrt(n) observations on either side of z.

    A basis follows the ranks of z, so its derivative at an observation varies as one over the gap
    to the next. An average of those would be ruled by the closest pair.
    """
    basis = smooth.basis
    rank = np.interp(z, basis.knots, basis.ranks)
    low, high = (np.interp(rank + side / np.sqrt(n), basis.ranks, basis.knots) for side in (-1, 1))
    return (basis(high) - basis(low)) / (high - low)[:, None]


@dataclass(frozen=True, eq=False)
class _Described(Logarithmic):
    asked: str
    said: str

    @property
    def definition(self) -> str:
        return self.asked

    @property
    def remark(self) -> str:
        return self.said


@dataclass(frozen=True, eq=False)
class LinearEffect(_Described):
    """An effect in which the link drops out."""

    readings: tuple[tuple[Floats, Mapping[str, Floats]], ...]
    """Weights on the smooths' values, and the points at which those are read."""

    def truth(self, theta: Floats, curves: Curves) -> float:
        parts = (w @ curves[k](z) for w, points in self.readings for k, z in points.items())
        return float(self.value(theta) + sum(parts))


@dataclass(frozen=True, eq=False)
class CurvedEffect(_Described):
    """A weighted sum of averages, each on the scale of `transform`."""

    terms: Terms
    transform: Link

    linear = False

    def value(self, theta: Floats) -> Floats:
        return np.asarray(sum(by * self.transform(each.value(theta)) for by, each in self.terms))

    def rough_value(self, theta: Floats) -> Floats:
        # A slope's two averages share most digits, and odds magnify the rounding of a high risk.
        if abs(self.terms[0][0]) != 1 or isinstance(self.transform, Logit):
            return self.value(theta)
        with np.errstate(all="ignore"):
            found = np.asarray(
                sum(by * self.transform(each.rough_value(theta)) for by, each in self.terms)
            )
        return found if np.isfinite(found).all() else self.value(theta)

    def gradient(self, theta: Floats) -> Floats:
        return self.with_gradient(theta)[1]

    def with_gradient(self, theta: Floats) -> tuple[Floats, Floats]:
        value, gradient = np.zeros(theta.shape[:-1]), np.zeros(theta.shape)
        for by, each in self.terms:
            mean, own = each.with_gradient(theta)
            value += by * (scaled := self.transform(mean))
            gradient += by * own / self.transform.slope(scaled)[..., None]
        return value, gradient

    def bend(self, theta: Floats, axes: Floats) -> Floats:
        if self.terms[0][1].groups or abs(self.terms[0][0]) != 1:  # a slope needs double precision
            return super().bend(theta, axes)
        out = np.zeros(len(theta))
        for by, each in self.terms:
            own = each.bend(theta, axes)
            if not isinstance(self.transform, Identity):
                mean, gradient = each.with_gradient(theta)
                slope = self.transform.slope(scaled := self.transform(mean))
                spread = np.square(np.matvec(axes, gradient)).sum(axis=1)
                own = (own - self.transform.curvature(scaled) * spread / slope) / slope
            out += by * own
        return out

    @property
    def guards(self) -> tuple[Target, ...]:
        averages = [each for _, each in self.terms]
        if isinstance(averages[0].link, Inverse):
            return tuple(
                _Lowest("the reciprocal of a row's mean", each.mean_row, each) for each in averages
            )
        if not self.logged or not isinstance(averages[0].link, Identity):
            return ()
        return tuple(
            CurvedEffect("one of its means", each.mean_row, False, "", "", ((1, each),), Identity())
            for each in averages
        )

    def truth(self, theta: Floats, curves: Curves) -> float:
        terms = tuple((by, each.under(curves)) for by, each in self.terms)
        return float(replace(self, terms=terms).value(theta))

    def _graph(self, theta: Any, pt: Any) -> Any:
        # The links are written with NumPy's functions, which PyTensor's variables accept.
        return sum(by * self.transform(each.symbolic(theta, pt)) for by, each in self.terms)


@dataclass(frozen=True, eq=False)
class _Lowest(Target):
    """The smallest predictor among an average's rows."""

    average: Average

    linear = False

    def value(self, theta: Floats) -> Floats:
        rows = self._rows(theta)
        return np.vecdot(theta[..., : len(self.weights)], self.average.x[rows]) + np.asarray(
            self.average.offset[rows]
        )

    def gradient(self, theta: Floats) -> Floats:
        out = np.zeros(theta.shape)
        out[..., : len(self.weights)] = self.average.x[self._rows(theta)]
        return out

    def _rows(self, theta: Floats) -> Any:
        x, offset = self.average.x, self.average.offset
        flat = theta.reshape(-1, theta.shape[-1])[:, : x.shape[1]]
        return np.array([(x @ at + offset).argmin() for at in flat], int).reshape(theta.shape[:-1])


def effect_of(name: str, terms: Terms, transform: Link, asked: str = "", said: str = "") -> Target:
    """The target that sums these terms: a linear one where it can be, for the exact engines.

    Either way its weights are the average change in the model's columns, which for a treatment
    that has one coefficient is that coefficient.
    """
    pairs = list(zip(terms[::2], terms[1::2], strict=True))
    gaps = [
        (by, up.weights, up.x - down.x, up.offset - down.offset) for (by, up), (_, down) in pairs
    ]
    weights = sum(by * (w @ x) for by, w, x, _ in gaps)
    sizes = sum(abs(by) * (w @ np.abs(x)) for by, w, x, _ in gaps)
    weights = np.where(np.abs(weights) > _ROUNDING * sizes, weights, 0)
    link, logged = terms[0][1].link, not isinstance(transform, Identity)
    cancels = type(link) is type(transform) and not any(offset.any() for *_, offset in gaps)
    if cancels and logged:  # a ratio of averages is each row's ratio, if all rows have the same
        same = all((np.abs(x - x[0]) <= _ROUNDING * np.abs(x[0])).all() for _, _, x, _ in gaps)
        steady = all((up.grouped == down.grouped).all() for (_, up), (_, down) in pairs)
        cancels = isinstance(link, Log) and same and steady
    if cancels:
        readings = tuple((by * each.weights, each.z) for by, each in terms if each.z)
        return LinearEffect(name, weights, logged, asked, said, readings)
    if not weights.any():  # it moves only through the link's curvature, or through an offset
        weights = np.asarray(sizes if np.any(sizes) else terms[0][1].mean_row)
    merged = tuple((by, each.merged()) for by, each in terms)
    return CurvedEffect(name, weights, logged, asked, said, merged, transform)
