"""The maximum-likelihood estimate, with its observed-information and sandwich errors."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations_with_replacement

import numpy as np

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Errors, Jackknife
from bayeslin.inference.newton import Mode, maximise
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.guesses import first_guess, regress
from bayeslin.models.regression.penalty import GUARD
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.separation import find_separation
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.starts import Starts, all_modes, rival_starts
from bayeslin.targets import Targets

_ORTHOGONAL = 1e-6
"""A target whose cosine with the separated directions is below this does not move along them."""


@dataclass(frozen=True, eq=False)
class Estimate:
    spec: Specification
    space: ColumnSpace
    sample: Sample
    density: Density
    mode: Mode
    separated: dict[int, Floats]
    """For each separated member, a basis of the directions that have no finite MLE."""
    rivals: Starts
    """Where else to look for modes."""

    @cached_property
    def gaussian(self) -> Gaussian:
        """The Bernstein-von Mises Gaussian of the working parameters."""
        return self.mode.gaussian()

    @cached_property
    def freedom(self) -> Floats:
        """Rows less coefficients."""
        return self.sample.frequency.sum(axis=1) - self.space.columns.p

    def exists(self, targets: Targets) -> Mask:
        """Which targets have an MLE, for each member."""
        out = np.tile(self.mode.found[:, None], len(targets))
        for member, basis in self.separated.items():
            weights = self.gradients(targets)[member, :, : self.space.columns.p]
            lengths = np.linalg.norm(weights, axis=1) + 1e-300
            out[member] &= np.linalg.norm(weights @ basis, axis=1) < _ORTHOGONAL * lengths
        return out

    def gradients(self, targets: Targets) -> Floats:
        """(members, targets, theta), at the estimate."""
        located, theta = self.space.locate(targets), self.mode.point
        if targets.linear:
            return np.broadcast_to(located.weights, (len(theta), *located.weights.shape))
        return located.gradient(theta)

    def at_boundary(self) -> Mask:
        """Which free parameters are held only by the guard, their likelihood peaking at a limit."""
        p, out = self.space.columns.p, np.zeros((self.sample.size, self.space.n_free), bool)
        for i in self.density.penalty.guarded:
            held = 2 * GUARD * np.cosh(self.mode.point[:, i])
            out[:, i - p] = held * self.gaussian.covariance[:, i, i] > 0.1
        return out

    @numerical
    def dispersion(self) -> Floats:
        """Pearson's statistic per degree of freedom: near 1 if the variance is as modelled."""
        ratio = self.rows.score[0] ** 2 / (self.fisher + 1e-300)
        return np.vecdot(ratio, self.density.w) / np.where(self.freedom > 0, self.freedom, np.nan)

    @cached_property
    def rows(self) -> Derivatives:
        return self.density.rows(self.mode.point)

    @cached_property
    def fisher(self) -> Floats:
        """Each row's expected information, per unit of weight."""
        theta, density = self.mode.point, self.density
        return density.family.expected_information(density.predictor(theta), density.scales(theta))

    @numerical
    def errors(self, targets: Targets) -> Errors:
        gradients = self.gradients(targets)
        variance = np.vecdot(gradients @ self.gaussian.covariance, gradients)
        values = self.space.locate(targets).value(self.mode.point), np.sqrt(variance)
        return Errors(*np.where(self.exists(targets), values, np.nan))

    @numerical
    def jackknife(self, targets: Targets) -> Jackknife:
        response = self.gradients(targets) @ self.gaussian.covariance
        variance = np.vecdot(response @ self._score_variance(self._spread), response)
        se = np.where(self.exists(targets), np.sqrt(np.abs(variance)), np.nan)
        return Jackknife(se, se, np.full(se.shape, (self.spec.n_clusters or np.inf) - 1.0))

    @numerical
    def bias(self, targets: Targets) -> Floats:
        """The estimate's, to first order (Cox and Snell)."""
        density, p = self.density, self.space.columns.p
        response = self.gradients(targets) @ self.gaussian.covariance
        bend = density.family.link.curvature(density.predictor(self.mode.point))
        pull = (self._spread * self.fisher * bend * density.w) @ density.columns.t.T
        return np.where(self.exists(targets), -np.matvec(response[:, :, :p], pull) / 2, np.nan)

    @cached_property
    def _spread(self) -> Floats:
        """The variance of each row's fitted predictor."""
        p = self.space.columns.p
        return self.density.columns.variances(self.gaussian.covariance[:, :p, :p])

    def _score_variance(self, spread: Floats) -> Floats:
        """The sandwich's filling: HC3, given each row's x' F^-1 x, or summed over clusters."""
        design, frequency = self.spec.design, self.sample.frequency
        trials = 1 if design.trials is None else design.trials
        scores = [score * trials for score in self.rows.score]
        if design.clusters is None:
            slack = 1 - np.clip(spread * self.rows.information[0, 0] * trials, 0, 1)
            inflated = [score * (slack > 1e-8) / np.maximum(slack, 1e-8) for score in scores]
            pairs = combinations_with_replacement(range(len(scores)), 2)
            squares = {(i, j): inflated[i] * inflated[j] for i, j in pairs}
            if (alone := slack <= 1e-8).any():  # such a row has no residual, so the model must do
                squares[0, 0] += alone * self.fisher * trials
            return self.density.summed(Derivatives(scores, squares), frequency)[1]
        order = np.argsort(design.clusters, kind="stable")
        starts = np.unique(design.clusters[order], return_index=True)[1]
        first, *rest = ((score * frequency)[:, order] for score in scores)
        parts = chain((first * column[order] for column in self.space.columns.t), rest)
        totals = np.stack([np.add.reduceat(part, starts, axis=1) for part in parts], axis=1)
        # A cluster drawn k times is k clusters, not one that is k times as large.
        repeats = self.sample.repeats
        drawn = 1 if repeats is None else np.maximum(repeats[:, None], 1)
        return (totals / drawn) @ totals.mT * (len(starts) / (len(starts) - 1))

    def refined(self, targets: Targets) -> Floats:
        """A single least-squares estimate, corrected with residuals in extended precision.

        With nearly collinear columns and large residuals, double precision loses digits in
        proportion to the square of the condition number. This recovers them.
        """
        space, density, p = self.space, self.density, self.space.columns.p
        beta = space.transform @ self.mode.point[0, :p]
        if density.family.least_squares and density.penalty.flat and density.columns.t.size < 1e6:
            x = self.spec.matrix.user_columns(space.index).astype(np.longdouble)
            y = density.y[0] - (0 if density.offset is None else density.offset)
            gram = density.columns.gram(density.w)[0]
            for _ in range(2):
                score = ((density.w[0] * (y - x @ beta)) @ x @ space.transform).astype(float)
                beta = beta + space.transform @ np.linalg.solve(gram, score)
        point = np.append(beta, self.mode.point[0, p:])
        return np.where(self.exists(targets)[0], space.evaluate(targets, point), np.nan)


def estimate(spec: Specification, space: ColumnSpace, sample: Sample, starts: int) -> Estimate:
    """The MLE of each member; the highest of the maxima found from `starts` further points."""
    density = spec.likelihood(space, sample)
    if density.family.least_squares and density.penalty.flat:
        mode = least_squares(density, unbiased=True)
        return Estimate(spec, space, sample, density, mode, {}, rival_starts(density, mode, starts))
    first = maximise(density, first_guess(density, sample.size, sample.hint))
    rivals = rival_starts(density, first, starts)
    owner, modes = all_modes(density, first, rivals)
    mode = modes.take(np.unique(owner, return_index=True)[1])
    if len(passed := np.flatnonzero((mode.point != first.point).any(axis=1) & first.found)):
        rivals = np.append(rivals[0], passed), np.vstack([rivals[1], first.point[passed]])
    return Estimate(spec, space, sample, density, mode, find_separation(density, mode), rivals)


def least_squares(density: Density, unbiased: bool) -> Mode:
    """The maximum of a Gaussian likelihood, its variance RSS / (n - p) if `unbiased`."""
    family, y, w, p = density.family, density.y, density.w, density.columns.p
    theta = regress(density, y, w)
    theta += regress(density, y - theta @ density.columns.t, w)  # undoes the rounding of the first
    batch, size = len(theta), p + len(family.free)
    information, found = np.zeros((batch, size, size)), np.ones(batch, bool)
    if family.free:
        freedom = w.sum(axis=1) - p * unbiased
        residual = y - density.predictor(theta)
        variance = np.vecdot(residual * residual, w) / np.maximum(freedom, 1)
        theta = np.column_stack([theta, np.log(np.maximum(variance, 1e-280)) / 2])
        information[:, p, p] = 2 * np.maximum(freedom, 1)
        found &= freedom > 0
    sigma = family.values(density.scales(theta))[0]
    information[:, :p, :p] = density.columns.gram(w) / sigma[..., None] ** 2
    return Mode(theta, information, np.zeros_like(theta), found)
