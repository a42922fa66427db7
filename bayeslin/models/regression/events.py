"""The least widening of an interval for counts or trials: for noise that the jackknife misses."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import chdtrc

from bayeslin.algebra.sums import power_sums
from bayeslin.arrays import Floats, Mask
from bayeslin.data import Design
from bayeslin.models.regression.jackknife import Deletion
from bayeslin.models.regression.matching_surface import Point
from bayeslin.targets import Targets

ENOUGH_ROWS = 10
"""With this many degrees of freedom, rows of trials can show their own spread to the jackknife."""
FEWEST_ROWS = 4
"""With fewer degrees of freedom, a guard against unseen dispersion would make sound data's
intervals a fifth to three quarters wider, on average. With four it adds 15%."""
OVERDISPERSED, _PLAINLY = 0.1, 0.01
"""Pearson's p-values below which dispersion is allowed for, and a few rows are left out whole."""
_FINE, _ALLOWANCE, _COARSEST = 0.2, 0.5, 0.75
"""An estimate that one event moves by s standard errors gets `_ALLOWANCE` times s^2 more variance,
counting s^2 from `_FINE` up to `_COARSEST`. That is from about three events an arm down to one.
With less, the exact coverage of two arms' ratio or difference dips to 93.5% at some risks."""
_KINDS: WeakKeyDictionary[Design, tuple[Mask, Mask]] = WeakKeyDictionary()
"""Which columns mark groups, and which measure something. Every batch of a study asks."""


@dataclass(frozen=True, eq=False)
class Pearson:
    """The test of whether rows vary more than their family allows, by member."""

    dispersion: Callable[[], Floats]
    """The statistic per degree of freedom. It is asked for only if it is needed."""
    freedom: Floats
    trials: bool
    """Whether the rows are of trials, each of which can stand as a unit."""

    @cached_property
    def p_value(self) -> Floats:
        return chdtrc(self.freedom, self.dispersion() * self.freedom)

    @property
    def whole(self) -> Mask:
        """Where the jackknife leaves out rows of trials whole, and not trial by trial."""
        return (self.freedom >= ENOUGH_ROWS) | (self.p_value < _PLAINLY)

    @property
    def pooled(self) -> Mask:
        """Where the pooled floor applies. With few rows, passing the test shows too little."""
        few = self.trials & (self.freedom >= FEWEST_ROWS) & (self.freedom < ENOUGH_ROWS)
        return few | (self.p_value < OVERDISPERSED)


def event_widening(
    point: Point,
    targets: Targets,
    gradient: Floats,
    deletion: Deletion,
    pearson: Pearson,
    level: float,
) -> Floats:
    """By member and target, at the penalised fit, where the targets have this `gradient`."""
    least = step_widening(
        targets, deletion.design, lambda which: _event_steps(point, gradient[:, which])
    ) * np.ones((len(point.theta), 1))
    if deletion.design.clusters is not None:
        return np.fmax(least, deletion.pooled(point, gradient, level))
    if deletion.units.binary or not (wanted := pearson.pooled).any():
        return least
    return np.fmax(least, deletion.pooled(point, gradient, level) * wanted[:, None])


def step_widening(targets: Targets, design: Design, steps: Callable[[Mask], Floats]) -> Floats:
    """The matching prior treats an estimate as continuous, but a few events move it in steps.

    Coverage then saws about its level as the truth varies, and this lifts the troughs. `steps`
    gives, for the targets marked, the mean square of one event's move, in standard errors.
    """
    if not (stepped := compares_groups(targets, design)).any():
        return np.ones((1, len(targets)))
    squares = np.fmax(steps(stepped), _FINE).clip(max=_COARSEST)
    out = np.ones((len(squares), len(targets)))
    out[:, stepped] = np.sqrt(1 + _ALLOWANCE * (squares - _FINE))
    return out


def compares_groups(targets: Targets, design: Design) -> Mask:
    """Which targets rest on a group's count: they read an indicator, or only the intercept."""
    if design not in _KINDS:
        x, low, high = design.x, design.x.min(axis=0), design.x.max(axis=0)
        indicator = ((x == low) | (x == high) | (x == 0)).all(axis=0)
        _KINDS[design] = indicator & (low < high), ~indicator
    groups, measures = _KINDS[design]
    reads = targets.weights[:, : len(groups)] != 0
    return np.asarray(reads @ groups | (reads.any(axis=1) & ~(reads @ measures)))


def row_steps(point: Point, gradient: Floats, t: Floats, mass: Floats) -> Floats:
    """The mean square of the move that one event makes in each target, in standard errors.

    `mass` is each row's information, times the squared jump that an event makes in its score. The
    sum has the precision of the columns `t`.
    """
    own = gradient[..., : len(t)]
    response = own @ point.fisher_inverse
    response /= np.sqrt(np.vecdot(response, own))[..., None]
    return power_sums(t, response, [(4, mass)]).sums[0]


def _event_steps(point: Point, gradient: Floats) -> Floats:
    density, weight = point.density, point.weight
    jump = 1.0 if point.canonical else (weight / density.family.link.slope(point.eta)) ** 2
    return row_steps(point, gradient, density.columns.t32, np.nan_to_num(jump * weight * density.w))
