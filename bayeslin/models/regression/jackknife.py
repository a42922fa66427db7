"""A regression's fit as the weighted least squares that the jackknife takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.data import Design
from bayeslin.families import Derivatives
from bayeslin.inference.interfaces import Jackknife
from bayeslin.intervals.jackknife import jackknife
from bayeslin.intervals.linearised import Linearised, Units
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.matching_surface import Point
from bayeslin.models.regression.pooled import pooled_widening
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.ties import Ties

_LAG = 1e-5
"""The information is from before Newton's last step, so leverages by it are only this exact."""


@dataclass(frozen=True, eq=False)
class Deletion:
    """What the jackknife leaves out of a batch of data sets, one at a time."""

    design: Design
    sample: Sample
    binary: bool
    """Whether the response counts successes."""
    core: Floats | None = None
    """See `Linearised`."""
    ties: Sequence[Ties] = ()

    def jackknife(self, fit: Linearised, adjust: bool) -> Jackknife:
        """By `units`, or by a smooth's ties where they share noise."""
        found = jackknife(fit, self.units, adjust)
        for each in self.ties:
            found = each.widened(found, fit, self.sample, adjust)
        return found

    @cached_property
    def units(self) -> Units:
        design, sample = self.design, self.sample
        binary = self.binary and sample.trials is None
        return Units(design.clusters, design.strata, sample.sampling, binary)

    @cached_property
    def copies(self) -> Floats | None:
        """A row of frequency k is k rows, and a cluster that was drawn k times is k clusters."""
        return self.sample.frequency if self.design.clusters is None else self.sample.repeats

    @cached_property
    def each(self) -> Floats:
        """Each row's weight in the likelihood, within one copy of its unit."""
        if self.design.clusters is None or self.design.weights is None:
            return self.sample.each
        return self.sample.each * self.design.weights

    def of_least_squares(
        self, density: Density, theta: Floats, gradient: Floats, adjust: bool
    ) -> Jackknife:
        """The noise's scale cancels, so members that differ only in response share the work."""
        columns = density.columns
        residual = density.y - density.predictor(theta)
        normal = columns.normal(density.w)
        arrays = self.each, residual * self.each, normal.inverse, gradient[..., : columns.p]
        fit = Linearised(columns.t[None], *arrays, self.copies, core=self.core)
        if self.design.clusters is None:
            fit = replace(fit, spread=normal.spread)
        return self.jackknife(fit, adjust)

    def at(self, point: Point, gradient: Floats, covariance: Floats, adjust: bool) -> Jackknife:
        """`covariance` is the inverse of the observed information of all the parameters."""
        return self.jackknife(self._expected(point, gradient, covariance), adjust)

    def pooled(self, point: Point, gradient: Floats, level: float) -> Floats:
        """The least widening that the dispersion of all the units calls for."""
        fit = self._expected(point, gradient, point.covariance)
        # `point.weight` can round to zero as a chance nears one, and that row would drop out.
        weight = point.density.family.expected_information(point.eta, point.anchor)
        fit = replace(fit, weight=weight * self.each.astype(weight.dtype))
        return pooled_widening(fit, self.each, self.design.clusters, level)

    def observed(
        self,
        density: Density,
        rows: Derivatives,
        gradient: Floats,
        covariance: Floats,
        spread: Floats,
    ) -> Jackknife:
        """The error alone, by rows, with the leverages of the observed information."""
        p, weight = density.columns.p, np.maximum(rows.information[0, 0], 0)
        fit = self._linearised(density, rows, weight, covariance[:, :p, :p], gradient)
        spread = np.where(fit.weight * spread > 1 - _LAG, np.inf, spread)  # it leaves no residual
        return self.jackknife(replace(fit, direction=gradient @ covariance, spread=spread), False)

    def of_trials(self, point: Point, gradient: Floats, whole: Mask) -> Jackknife:
        """Of binomial tables: by rows for the members marked `whole`, and otherwise by trials."""
        by_rows = self.at(point, gradient, point.covariance, adjust=True)
        if whole.all():
            return by_rows
        both = (vars(each).values() for each in (by_rows, self._by_trials(point, gradient)))
        return Jackknife(*(np.where(whole[:, None], *pair) for pair in zip(*both, strict=True)))

    def _by_trials(self, point: Point, gradient: Floats) -> Jackknife:
        """With each trial as a row of its own."""
        density = point.density
        scales = density.scales(point.theta)
        failure, success = (
            density.family.derivatives(np.full(1, y), point.eta, scales).score[0]
            for y in (0.0, 1.0)
        )
        typical = np.sqrt(density.y * success**2 + (1 - density.y) * failure**2)
        fit = self._expected(point, gradient, point.covariance)
        return jackknife(
            replace(fit, weight=point.weight, score=typical, copies=density.w), Units(binary=True)
        )

    def _expected(self, point: Point, gradient: Floats, covariance: Floats) -> Linearised:
        return replace(
            self._linearised(
                point.density, point.rows, point.weight, point.fisher_inverse, gradient
            ),
            direction=None if point.canonical else gradient @ covariance,
            spread=point.spread if self.units.plain_rows else None,
        )

    def _linearised(
        self, density: Density, rows: Derivatives, weight: Floats, inverse: Floats, gradient: Floats
    ) -> Linearised:
        columns, (score, *rest) = density.columns, rows.score
        each = self.each.astype(score.dtype)
        copies = None if self.copies is None else self.copies.astype(score.dtype)
        arrays = weight * each, score * each, inverse, gradient[..., : columns.p]
        further = np.stack(np.broadcast_arrays(*rest), axis=1) * self.each if rest else None
        return Linearised(columns.like(score)[None], *arrays, copies, rest=further, core=self.core)
