"""The posterior density of a batch, with the effects integrated out.

theta holds the working coefficients, the family's log scales, and then phi.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian, cholesky
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.batch import Batch
from bayeslin.models.mixed.generalised import GeneralisedLikelihood
from bayeslin.models.mixed.linear import LinearLikelihood
from bayeslin.models.mixed.maximum import Maximum, entries_of
from bayeslin.models.mixed.nodes import Nodes
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.quadrature import fixed_normals
from bayeslin.models.mixed.structure import Cases, Conditional, Ridge, of_members

FAST_EFFECTS, FAST_COLUMNS = 200, 3
"""Unless the response is Gaussian, the fast engine takes at most this many effects outside the
leading factor, where importance weights wear thin, and this many in a leading group."""
_CONFLICT = 50.0
"""A maximum where the log prior is this far below its top, as under separation, is no guide."""
_FARTHEST_CORRELATION = 4.0
"""In artanh, for a first guess."""


@dataclass(frozen=True, eq=False)
class MixedDensity:
    maximum: Maximum
    prior: GroupPrior
    ridge: Ridge
    scale_prior: tuple[Floats, Floats]
    """The mean and one over the sd of each log scale."""

    @property
    def batch(self) -> Batch:
        return self.maximum.batch

    @property
    def likelihood(self) -> LinearLikelihood | GeneralisedLikelihood:
        return self.maximum.likelihood or self.batch.linear

    @property
    def weighed(self) -> GeneralisedLikelihood | None:
        """The likelihood, if importance weights must and can correct Laplace's approximation."""
        return self.maximum.likelihood if self.within_reach else None

    @property
    def within_reach(self) -> bool:
        """Of the fast engine."""
        structure = self.batch.structure
        small = structure.effects <= FAST_EFFECTS and len(structure.leading.x) <= FAST_COLUMNS
        return small or self.batch.family.least_squares

    @cached_property
    def student(self) -> bool:
        """Whether sigma can be integrated out: no prior may be in the response's units."""
        family, informed = self.batch.family, self.scale_prior[1].any() or self.prior.sds
        return family.least_squares and bool(family.free) and not (informed or len(self.ridge.rows))

    @cached_property
    def heavy_tailed(self) -> bool:
        """Whether the posterior mean of some group variance is infinite."""
        few = np.flatnonzero(self.batch.structure.freedom <= 2)
        return not self.prior.capped and any(column not in self.prior.sds for column in few)

    def freedom(self, members: Ints) -> Floats | None:
        """Student's, as (member, 1)."""
        if not self.student:
            return None
        return (of_members(self.batch.linear.freedom, members) * np.ones(len(members)))[:, None]

    @cached_property
    def is_sd(self) -> Mask:
        """Of the nodes' coordinates."""
        scales = len(self.batch.family.free) - self.student
        return np.append(np.zeros(scales, bool), self.prior.grouped.is_sd)

    def log(self, members: Ints, theta: Floats) -> Floats:
        """Up to a constant, with a case in each column of theta."""
        p = self.batch.structure.columns.p
        beta, s, phi = np.split(theta, [p, p + len(self.batch.family.free)])
        value = self.likelihood.log(Cases(members, s, self.prior.grouped.entries(phi)), beta)
        return value + self.ridge.log(beta) + self._log_prior(members, s, phi)

    def cases(self, members: Ints, points: Floats) -> tuple[Cases, Floats]:
        """From (coordinate, member, node) points to cases, and their phi."""
        grouped, members = self.prior.grouped, members.repeat(points.shape[-1])
        s, phi = np.split(points.reshape(len(points), -1).copy(), [len(points) - grouped.size])
        information = self.batch.information[grouped.is_sd][:, members]
        phi[grouped.is_sd] = np.log(entries_of(phi[grouped.is_sd], information))
        return Cases(members, s, grouped.entries(phi)), phi

    def at_nodes(self, members: Ints, points: Floats) -> Nodes:
        """Only weighing needs the effects' part of the dense vector, which can be long."""
        cases, phi = self.cases(members, points)
        first = 0 if self.weighed else self.batch.structure.effects
        found = self.likelihood.conditional(cases, self.ridge, first)
        if not self.within_reach:
            move, factor = (each[..., cases.members] for each in self._mending)
            root = np.einsum("abm,bcm->acm", found.root, factor)
            found = found._replace(mode=found.mode + move, root=root)
        log = found.log_mass + self._log_prior(cases.members, found.s, phi)
        log = log.reshape(points.shape[1:]) - np.log(np.tanh(points[self.is_sd])).sum(axis=0)
        shaped = (each.reshape(*each.shape[:-1], *log.shape) for each in found)
        return Nodes(points, np.where(np.isfinite(log), log, -np.inf), Conditional(*shaped))

    @cached_property
    def _mending(self) -> tuple[Floats, Floats]:
        """By member, the move and the factor on its root that turn the coefficients' Gaussian at
        the maximum into the maximum's own.

        Their mode jointly with further effects is attenuated, and too precise. Importance weights
        mend that where there are any. With a proper prior, only NUTS's coordinates need the result.
        """
        best, p = self.maximum, self.batch.structure.columns.p
        joint = self.likelihood.conditional(best.cases, self.ridge, self.batch.structure.effects)
        usable = best.found & (self.ridge.log(best.beta) > -_CONFLICT)
        covariance = np.where(usable[:, None, None], best.covariance[:, :p, :p], np.eye(p))
        factor = stacks.forward(joint.root, cholesky(np.linalg.inv(covariance)).transpose(1, 2, 0))
        return np.where(usable, best.beta - joint.mode, 0), np.where(
            usable, factor, np.eye(p)[..., None]
        )

    def _log_prior(self, members: Ints, s: Floats, phi: Floats) -> Floats:
        (mean, sharpness), batch = self.scale_prior, self.batch
        own = self.prior.log(phi, np.log(batch.sigma(s)), batch.information[:, members])
        return own - sharpness**2 @ (s - mean[:, None]) ** 2 / 2

    def ends(self, members: Ints, depth: float) -> Floats:
        """Where a lone v's log posterior would fall by `depth`, were the groups alike.

        cosh(v)^2 would then be an inverse chi-squared variable.
        """
        best = self.maximum
        v = np.where(best.found, np.abs(best.xi[0]), 3.0)[members]
        variance = np.nan_to_num(np.abs(best.covariance[members, -1, -1]), nan=1)
        freedom = np.minimum(self.batch.structure.freedom[0], 0.5 / (variance * np.tanh(v) ** 2))
        reach = depth / np.maximum(freedom, 1)
        moves = np.array(
            [-np.log1p(2 * np.sqrt(reach) + 1.2 * reach) / 2, np.sqrt(reach) + 0.7 * reach]
        )
        ends = np.arccosh(np.maximum(np.cosh(v) * np.exp(moves), 1))
        if self.prior.capped and not self.prior.sds:
            top = self.prior.ceiling(depth) * np.sqrt(self.batch.information[0, members])
            ends = np.minimum(ends, np.arcsinh(top) * [[0.5], [1]])
        return ends

    def guess(self, members: Ints) -> Gaussian:
        """Of several coordinates: the maximum's Gaussian, carried over by a few points."""
        best, grouped, size = self.maximum, self.prior.grouped, len(self.is_sd)
        scales, found = size - grouped.size, best.found[members, None]
        mean = np.vstack([best.s[:scales], best.xi]).T[members]
        if not self.batch.family.least_squares:  # a shape can lie at its limit
            mean[:, :scales] = np.minimum(mean[:, :scales], 4)
        covariance = np.where(
            found[..., None], best.covariance[members, -size:, -size:], np.eye(size)
        )
        shrink = 1 / np.sqrt(np.maximum(np.diagonal(covariance, axis1=1, axis2=2), 1))
        root = Gaussian(mean, covariance * shrink[:, None] * shrink[..., None]).root
        half = np.linalg.qr(fixed_normals(8 * size, size))[0].T * np.sqrt(8 * size)
        points = np.where(found, mean, 2.0 * self.is_sd)[..., None] + root @ np.hstack(
            [half, -half]
        )
        information = self.batch.information[:, members, None]
        phi = grouped.phi(entries_of(points[:, scales:].swapaxes(0, 1), information))
        v = np.arcsinh(np.exp(phi) * np.sqrt(information))
        limited = np.clip(phi, -_FARTHEST_CORRELATION, _FARTHEST_CORRELATION)
        points[:, scales:] = np.where(grouped.is_sd[:, None, None], v, limited).swapaxes(0, 1)
        gaps = points - points.mean(axis=2, keepdims=True)
        return Gaussian(points.mean(axis=2), gaps @ gaps.mT / gaps.shape[2] + 1e-6 * np.eye(size))
