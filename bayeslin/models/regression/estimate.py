"""The maximum-likelihood estimate, and what else needs no random numbers."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Mask, Precision, numerical
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.interfaces import Errors, Jackknife
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.newton import Mode, maximise
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.events import Pearson, event_widening
from bayeslin.models.regression.guesses import first_guess
from bayeslin.models.regression.jackknife import Deletion
from bayeslin.models.regression.least_squares import least_squares
from bayeslin.models.regression.matching import Matched, student_table, tabulated
from bayeslin.models.regression.matching_counts import surface_around
from bayeslin.models.regression.matching_surface import Penalised, Point
from bayeslin.models.regression.penalty import GUARD
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.separation import find_separation
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.starts import Starts, all_modes, rival_starts
from bayeslin.models.regression.ties import ties_among
from bayeslin.targets import Targets

_ORTHOGONAL = 1e-6
"""A target whose cosine with the separated directions is below this does not move along them."""
_FIRST_STEP = 1.0
"""A step from the MLE of more standard errors than this will not land near the penalised fit."""
_GUARDED = 0.1
"""A parameter is at its limit if the guard supplies more than this share of its precision."""
_CONDITION, _SHARPEST = 300, 1e5
"""Under this condition number and this information, single precision moves an end by 1e-4 se."""
_REFINED_ENTRIES = 1e6
"""Extended precision has no BLAS, so a design with more entries than this is not refined."""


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
    _jackknives: dict[Targets, Jackknife] = field(default_factory=dict, init=False, repr=False)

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
        gradients = self._gradients(targets, self.mode.point)
        return np.broadcast_to(gradients, (self.sample.size, *gradients.shape[1:]))

    def _gradients(self, targets: Targets, theta: Floats) -> Floats:
        """Linear targets have one set for all members."""
        located = self.space.locate(targets)
        return located.weights[None] if targets.linear else located.gradient(theta)

    def at_boundary(self) -> Mask:
        """Which free parameters are held only by the guard, their likelihood peaking at a limit."""
        p, out = self.space.columns.p, np.zeros((self.sample.size, self.space.n_free), bool)
        for i in self.density.penalty.guarded:
            held = 2 * GUARD * np.cosh(self.mode.point[:, i])
            out[:, i - p] = held * self.gaussian.covariance[:, i, i] > _GUARDED
        return out

    @numerical
    def dispersion(self) -> Floats:
        """Pearson's statistic per degree of freedom: near 1 if the variance is as modelled."""
        ratio = self.rows.score[0] ** 2 / (self.fisher + np.finfo(self._precision).tiny)
        return np.vecdot(ratio, self._at_mode.density.w) / np.where(
            self.freedom > 0, self.freedom, np.nan
        )

    @cached_property
    def rows(self) -> Derivatives:
        return self._at_mode.rows

    @cached_property
    def _at_mode(self) -> Point:
        density, theta = self.density.at_precision(self._precision), self.mode.point
        return Penalised.plain(density, theta).at(theta)

    @cached_property
    def _precision(self) -> Precision:
        """Single, for the rows of a study's well-conditioned fits. The estimates keep double."""
        plain = self._deletion.units.plain_rows and not self._deletion.ties
        if not (self.sample.replicated and plain and self.density.rounded) or self.separated:
            return np.float64
        information, variance = (
            np.diagonal(each, axis1=1, axis2=2).max(axis=1)
            for each in (self.mode.information, self.gaussian.covariance)
        )
        mild = (information * variance < _CONDITION) & (information < _SHARPEST) & self.mode.found
        return np.float32 if mild.all() and self.density.columns.no_lone_rows else np.float64

    @cached_property
    def fisher(self) -> Floats:
        """Each row's expected information, per unit of weight."""
        return self._at_mode.weight

    @numerical
    def errors(self, targets: Targets) -> Errors:
        gradients = self.gradients(targets)
        variance = np.vecdot(gradients @ self.gaussian.covariance, gradients)
        values = self.space.locate(targets).value(self.mode.point), np.sqrt(variance)
        return Errors(*np.where(self.exists(targets), values, np.nan))

    def surface(self, density: Density, theta: Floats) -> Penalised:
        return surface_around(density, theta)

    @cached_property
    @numerical
    def penalised(self) -> Matched | None:
        """None for least squares, whose flat posterior is matched as it is."""
        spec, start = self.spec, self.mode.point.copy()
        prior = replace(spec.prior, coefficients={}, jeffreys=False)
        density = replace(spec, prior=prior).posterior(self.space, self.sample)
        if density.family.least_squares and density.penalty.flat:
            return None
        close = np.zeros(len(start), bool)
        if density.family.can_separate and not density.family.free:
            # Firth's first step takes only what is already known.
            lean = self._at_mode.expected.first * self._spread * self._at_mode.density.w
            pull = lean @ density.columns.like(lean).T / 2
            step = np.matvec(self.gaussian.covariance, pull)
            close = self.mode.found & (np.vecdot(step, pull) < _FIRST_STEP**2)
            close[list(self.separated)] = False
            start[close] += step[close]
        if len(far := np.array(list(self.separated), int)):
            start[far] = first_guess(density.take(far), len(far))
        matched = Matched.of(density, start, close, self.surface, self._precision)
        if density.family.free:  # as its shape falls, any mean explains counts that are all zero
            matched.found[:] &= (density.y * density.w).any(axis=1)
        return matched

    @cached_property
    @numerical
    def peak(self) -> Gaussian:
        """The penalised fit, which is finite under separation, with the curvature there."""
        return self.penalised.peak if self.penalised else self.gaussian

    @numerical
    def matched(self, targets: Targets) -> Marginals:
        """Under each target's probability-matching prior; of its tangent, if it is not linear."""
        gradients = self._gradients(targets, self.peak.mean)
        covariance = gradients @ self.peak.covariance @ gradients.mT
        if self.penalised is not None:
            table = self.penalised.table(gradients)
        else:
            df = np.where(bool(self.spec.family.free), self.freedom, np.inf)
            table = student_table(np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)), df)
        centre = self.space.locate(targets).value(self.peak.mean)
        return tabulated(centre[..., None] + table, covariance)

    @numerical
    def jackknife(self, targets: Targets) -> Jackknife:
        """`se` belongs to the MLE, and the other two to the penalised fit."""
        if targets not in self._jackknives:
            found = self._adjusted(self._gradients(targets, self.peak.mean), self._for(targets))
            se = self.robust_se(targets) if self.penalised else self._completed(found.se, targets)
            self._jackknives[targets] = replace(found, se=se)
        return self._jackknives[targets]

    @numerical
    def robust_se(self, targets: Targets) -> Floats:
        """The one-step jackknife's at the MLE: HC3 by rows, and CR3 by clusters."""
        theta, density, covariance = self.mode.point, self.density, self.gaussian.covariance
        gradients, deletion = self._gradients(targets, theta), self._for(targets)
        if density.family.least_squares and density.penalty.flat:
            found = deletion.of_least_squares(density, theta, gradients, adjust=False)
        elif self.spec.design.clusters is None:
            found = deletion.observed(density, self.rows, gradients, covariance, self._spread)
        else:
            found = deletion.at(self._at_mode, gradients, covariance, adjust=False)
        return self._completed(found.se, targets)

    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """For events that are few, clustered or overdispersed."""
        family = self.spec.family
        events = family.plain and family.can_separate and not self.spec.design.absorbed
        if not events or self.penalised is None:
            return 1.0
        point, gradients = self.penalised.at, self._gradients(targets, self.peak.mean)
        return event_widening(point, targets, gradients, self._deletion, self.pearson, level)

    @property
    def pearson(self) -> Pearson:
        return Pearson(self.dispersion, self.freedom, self.sample.trials is not None)

    @cached_property
    def _deletion(self) -> Deletion:
        ties = ties_among(self.spec, self.space.index)
        return Deletion(self.spec.design, self.sample, self.spec.family.binary, ties=ties)

    def _completed(self, se: Floats, targets: Targets) -> Floats:
        """A row that carries a target has no residual, so the model's own error must do."""
        if self._deletion.units.plain_rows and np.isnan(se).any():
            se = np.where(np.isnan(se), self.errors(targets).se, se)
        return np.where(self.exists(targets), se, np.nan)

    def _for(self, targets: Targets) -> Deletion:
        if targets.linear:
            return self._deletion
        core = self.space.locate(targets).weights[None, :, : self.space.columns.p]
        return replace(self._deletion, core=core)

    def _adjusted(self, gradients: Floats, deletion: Deletion) -> Jackknife:
        if self.penalised is None:
            return deletion.of_least_squares(self.density, self.mode.point, gradients, adjust=True)
        point = self.penalised.at
        if self.sample.trials is not None and deletion.units.plain_rows:
            return deletion.of_trials(point, gradients, self.pearson.whole)
        return deletion.at(point, gradients, point.covariance, adjust=True)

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
        return self.density.columns.variances(
            self.gaussian.covariance[:, :p, :p].astype(self._precision)
        )

    def refined(self, targets: Targets) -> Floats:
        """A single least-squares estimate, corrected with residuals in extended precision.

        With nearly collinear columns and large residuals, double precision loses digits in
        proportion to the square of the condition number. This recovers them.
        """
        space, density, p = self.space, self.density, self.space.columns.p
        beta = space.transform @ self.mode.point[0, :p]
        small = density.columns.t.size < _REFINED_ENTRIES
        if density.family.least_squares and density.penalty.flat and small:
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
        mode = least_squares(density)
        return Estimate(spec, space, sample, density, mode, {}, rival_starts(density, mode, starts))
    first = maximise(density, first_guess(density, sample.size, sample.hint))
    rivals = rival_starts(density, first, starts)
    owner, modes = all_modes(density, first, rivals)
    mode = modes.take(np.unique(owner, return_index=True)[1])
    if len(passed := np.flatnonzero((mode.point != first.point).any(axis=1) & first.found)):
        rivals = np.append(rivals[0], passed), np.vstack([rivals[1], first.point[passed]])
    return Estimate(spec, space, sample, density, mode, find_separation(density, mode), rivals)
