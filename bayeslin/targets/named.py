"""The quantities of interest: linear functionals of the coefficients."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.data import Design
from bayeslin.errors import InputError, unknown
from bayeslin.terms.smooth import Smooth


@dataclass(frozen=True)
class Contrast:
    weights: tuple[tuple[str, float], ...]
    name: str


@dataclass(frozen=True)
class At:
    smooth: str
    value: float

    @property
    def name(self) -> str:
        return f"{self.smooth} at {self.value:.10g}"


type Target = str | Contrast | At
type TargetLike = Target | Sequence[Target] | None


def contrast(weights: Mapping[str, float], name: str | None = None) -> Contrast:
    """A target that is a weighted sum of coefficients.

    >>> contrast({"arm[T.high]": 1, "arm[T.low]": -1}).name
    'arm[T.high] - arm[T.low]'
    """
    if not isinstance(weights, Mapping) or not all(map(_finite, weights.values())):
        raise InputError(f"A contrast maps coefficient names to finite numbers; got {weights!r}.")
    pairs = tuple((str(key), float(weight)) for key, weight in weights.items() if weight)
    if not pairs:
        raise InputError("A contrast needs at least one weight that is not zero.")
    terms = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{key}"
        for key, weight in pairs
    )
    return Contrast(pairs, name or " ".join(terms).removeprefix("+ "))


def at(smooth: str, value: float) -> At:
    """A target that is a smooth's value at a point. Smooths average zero over the sample.

    >>> at("s(age)", 50).name
    's(age) at 50'
    """
    if not _finite(value):
        raise InputError(f"The point at which to read {smooth} must be a number; got {value!r}.")
    return At(str(smooth), float(value))


def _finite(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


@dataclass(frozen=True, eq=False)
class Functionals:
    """Named rows of weights on every coefficient, the smooths' included."""

    names: tuple[str, ...]
    matrix: Floats
    points: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    """For each smooth, the rows that read its value, and where."""

    def __len__(self) -> int:
        return len(self.names)


def listed(target: TargetLike) -> list[Target]:
    """One target or several, as a list."""
    if target is None:
        return []
    several = list(target) if isinstance(target, list | tuple) else [target]
    if not several or not all(isinstance(each, str | Contrast | At) for each in several):
        raise InputError(
            "target must be a name, bl.contrast(...), bl.at(...) or a list of these; "
            f"got {target!r}."
        )
    return several  # type: ignore[return-value]


def resolve_targets(target: TargetLike, design: Design, smooths: Sequence[Smooth]) -> Functionals:
    """By default, every linear coefficient but the intercept (unless that is the only one)."""
    width = len(design.names) + sum(smooth.basis.size for smooth in smooths)
    rows: dict[str, Floats] = {}
    points: dict[str, dict[int, float]] = {}
    wanted = listed(target) or design.names[design.intercept :] or design.names
    if not wanted:
        raise InputError('The model has no linear coefficient. Set target=bl.at("s(z)", value).')
    for each in wanted:
        if isinstance(each, str):
            for name in [each] if each in design.names else design.coefficients_of(each):
                rows[name] = np.eye(1, width, design.names.index(name))[0]
            continue
        row = rows[each.name] = np.zeros(width)
        if isinstance(each, At):
            smooth = _smooth_at(each, smooths)
            points.setdefault(smooth.label, {})[list(rows).index(each.name)] = each.value
            row[smooth.columns(smooth.basis.size)] = smooth.basis(np.array([each.value]))[0]
        else:
            for name, weight in each.weights:
                row[design.names.index(single_coefficient(design, name))] += weight
    return Functionals(tuple(rows), np.array(list(rows.values())), points)


def single_coefficient(design: Design, name: str) -> str:
    """The one coefficient that `name` stands for."""
    found = (name,) if name in design.names else design.coefficients_of(name)
    if len(found) != 1:
        raise InputError(f"{name!r} has several coefficients. Name one of: {', '.join(found)}.")
    return found[0]


def find_smooth(name: str, smooths: Sequence[Smooth]) -> Smooth:
    """The smooth written as `s(age)` or just `age`."""
    for smooth in smooths:
        if name.replace(" ", "") in {
            smooth.label.replace(" ", ""),
            smooth.variable.replace(" ", ""),
        }:
            return smooth
    if not smooths:
        raise InputError(f"The formula has no smooth {name!r}. Add one, as in y ~ x + s(z).")
    raise unknown("smooth", name, [smooth.label for smooth in smooths])


def _smooth_at(target: At, smooths: Sequence[Smooth]) -> Smooth:
    smooth = find_smooth(target.smooth, smooths)
    low, high = smooth.basis.span
    if not low <= target.value <= high:
        raise InputError(
            f"The data say nothing of {target.name}: {smooth.variable} runs from {low:g} to "
            f"{high:g}. Choose a point in that range."
        )
    return smooth
