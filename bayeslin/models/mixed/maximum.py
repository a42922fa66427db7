"""The maximum of the marginal likelihood: restricted (REML) for a Gaussian response.

The search runs over xi, where an entry of L is sinh(xi) over the root of a group's information.
The likelihood is even in a diagonal entry, so a variance of zero is an ordinary stationary point.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.newton import LogDensity, maximise
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.batch import Batch
from bayeslin.models.mixed.differences import Differenced
from bayeslin.models.mixed.generalised import GeneralisedLikelihood
from bayeslin.models.mixed.quadrature import ORDERS, Cubature, rule
from bayeslin.models.mixed.structure import Cases, Ridge, of_members
from bayeslin.models.regression.estimate import Estimate
from bayeslin.terms.grouped import LARGEST_SD

_START = 1.2
"""In xi: groups that vary one and a half times as much as their own noise would make them."""
_ZERO = 0.02
"""In xi: a variance below 0.04% of a group's own noise is reported as zero."""
_STEP, _SCORE_STEP = 5e-3, 1e-3
"""For differences of a log likelihood, and of its score."""
_GUARD, _WALL = 1e-6, 3 * LARGEST_SD
"""Faint barriers that stop a shape, and an sd on a link's scale, short of infinity."""
_MOST_POINTS = 10_000_000
"""Rows times quadrature points."""
_CONVERGED = 0.02
"""The gain below which a maximum counts as found. Quadrature can keep it from falling further."""
_NEAR_ZERO, _MAP_STEP = 1e-6, 1e-7
"""In xi: what stands for zero, whose phi is infinite; and the step for the derivative of phi."""
_COARSEST_GAIN = 1e-5
"""With further factors the score is differenced, and is too noisy to bring the gain below this."""
_FLAT = 1e-8
"""A precision that makes a flat direction invertible, and is nothing beside any other's."""
_REPLICATE_RULE = 2
"""The finest of `ORDERS` in a replicate's search. The next costs half as much again, or more."""
_HELD = 0.1
"""A parameter that owes this share of its curvature to the guard is at its boundary."""


@dataclass(frozen=True, eq=False)
class Maximum:
    """Members run along the last axis, except in `covariance`."""

    batch: Batch
    dense: Floats
    s: Floats
    xi: Floats
    covariance: Floats
    """Of the coefficients, s and xi."""
    found: Mask
    likelihood: GeneralisedLikelihood | None = None
    """For a response that is not Gaussian; its searches begin here."""

    @property
    def beta(self) -> Floats:
        return self.dense[self.batch.structure.effects :]

    @property
    def cases(self) -> Cases:
        return Cases(self.batch.members, self.s, entries_of(self.xi, self.batch.information))

    @cached_property
    def at_zero(self) -> Mask:
        """Which diagonal entries of L are zero: an sd is, or correlations are perfect."""
        return self.batch.structure.grouped.is_sd[:, None] & (np.abs(self.xi) < _ZERO)

    @property
    def shape_at_limit(self) -> Mask:
        if self.batch.family.least_squares:
            return np.zeros(self.s.shape, bool)
        at = len(self.beta) + np.arange(len(self.s))
        return 2 * _GUARD * np.cosh(self.s) * self.covariance[:, at, at].T > _HELD

    @cached_property
    def gaussian(self) -> Gaussian:
        """Of theta: the coefficients, the log scales and phi. An entry at zero is held there."""
        grouped, information = self.batch.structure.grouped, self.batch.information
        xi, size = np.where(self.at_zero, _NEAR_ZERO, self.xi), len(self.xi)
        moves = _MAP_STEP * np.eye(size)[..., None] * ~self.at_zero
        phi, moved = (
            grouped.phi(entries_of(xi[:, None] + each, information[:, None])) for each in (0, moves)
        )
        jacobian = np.tile(np.eye(self.covariance.shape[1]), (self.batch.size, 1, 1))
        jacobian[:, -size:, -size:] = np.moveaxis((moved - phi) / _MAP_STEP, -1, 0)
        mean = np.vstack([self.beta, self.s, phi[:, 0]]).T
        return Gaussian(mean, jacobian @ self.covariance @ jacobian.mT)


def entries_of(xi: Floats, information: Floats) -> Floats:
    return np.sinh(xi) / np.sqrt(information)


def maximum_of(batch: Batch, pooled: Estimate, effort: Effort) -> Maximum:
    """`pooled` is the same members' fit without the effects."""
    start = np.tile(_START * batch.structure.grouped.is_sd, (batch.size, 1))
    tolerance = effort.tolerance**3  # on the squared last step, which is still taken
    if batch.family.least_squares:
        return _restricted(batch, start, tolerance)
    p, point = batch.structure.columns.p, pooled.mode.point
    start = np.hstack([point[:, :p], np.clip(point[:, p:], -2, 3), start])
    # The effects cannot undo separation, so those directions are held where the pooled fit ended.
    pins = np.zeros((batch.size, p, p))
    for member, basis in pooled.separated.items():
        pins[member] = basis @ basis.T
    rules = _rules(batch)
    finest = (rules[: _REPLICATE_RULE + 1] if effort.tolerance > FIT.tolerance else rules)[-1]
    search = _Search(batch, batch.members, start, pins, pooled.density.penalty.ridge[0, :p], [])
    search.state.append(
        GeneralisedLikelihood.of(
            batch.structure, batch.family, batch.y, batch.counts, finest, *search.split(start)
        )
    )
    mode = maximise(search, start, max(tolerance, _COARSEST_GAIN * bool(batch.structure.effects)))
    cases, beta = search.split(mode.point)
    covariance = _inverse(mode.information, p)
    gain = np.vecdot(np.matvec(mode.information, mode.step), mode.step)
    found = (mode.found | (gain < _CONVERGED)) & (np.abs(cases.entries) < _WALL / 2).all(axis=0)
    found &= np.isfinite(search.log(mode.point))
    likelihood = search.state[0].about(cases, beta)
    xi = mode.point[:, p + len(cases.s) :].T
    best = Maximum(batch, likelihood.start, cases.s, xi, covariance, found, likelihood)
    return replace(best, likelihood=replace(likelihood, rule=_enough(best, rules, effort)))


def _inverse(information: Floats, first_variance: int) -> Floats:
    """At a singular covariance, turning its root changes nothing, so that direction is flat."""
    flat = _FLAT * (np.arange(information.shape[-1]) >= first_variance)
    return np.linalg.inv(information + np.diag(flat))


def _restricted(batch: Batch, start: Floats, tolerance: float) -> Maximum:
    likelihood, r, p = batch.linear, batch.structure.effects, batch.structure.columns.p
    flat, size = Ridge(np.empty((0, p)), np.empty(0)), start.shape[1]

    def cases(members: Ints, xi: Floats) -> Cases:
        return Cases(members, xi[:0], entries_of(xi, batch.information[:, members]))

    def log(members: Ints, xi: Floats) -> Floats:
        return likelihood.log_mass(cases(members, xi), flat)

    mode = maximise(Differenced(log, batch.members, _STEP, 0), start, tolerance)
    xi = mode.point.T
    best = likelihood.conditional(cases(batch.members, xi), flat)
    spread = stacks.forward(best.root[r:, r:], np.eye(p)[..., None]).T
    covariance = np.zeros((batch.size, *[p + len(best.s) + size] * 2))
    covariance[:, :p, :p] = spread @ spread.mT
    slope = np.tile(np.eye(size), (batch.size, 1, 1))
    if len(best.s):  # sigma was profiled out, and so follows xi
        moved = (xi[:, None] + _SCORE_STEP * np.eye(size)[..., None]).reshape(size, -1)
        s = likelihood.conditional(cases(np.tile(batch.members, size), moved), flat).s
        follows = (s.reshape(size, -1) - best.s).T / _SCORE_STEP
        slope = np.concatenate([follows[:, None], slope], axis=1)
        covariance[:, p, p] = 1 / (2 * of_members(likelihood.freedom, batch.members))
    covariance[:, p:, p:] += slope @ _inverse(mode.information, 0) @ slope.mT
    return Maximum(batch, best.mode, best.s, xi, covariance, mode.found)


@dataclass(frozen=True, eq=False)
class _Search(LogDensity):
    """Over the coefficients, the log shapes and xi."""

    batch: Batch
    members: Ints
    start: Floats
    pins: Floats
    """Each member's precision about its start."""
    ridge: Floats
    state: list[GeneralisedLikelihood]
    """The likelihood, whose inner searches begin where the last ones ended."""

    def take(self, members: Ints | Mask) -> Self:
        return replace(self, members=self.members[members])

    def scales(self, theta: Floats) -> Floats:
        return theta[..., len(self.ridge) :]

    def split(self, theta: Floats, members: Ints | None = None) -> tuple[Cases, Floats]:
        members = self.members if members is None else members
        beta, s, xi = np.split(theta.T, np.cumsum([len(self.ridge), len(self.batch.family.free)]))
        return Cases(members, s, entries_of(xi, self.batch.information[:, members])), beta

    def log(self, theta: Floats) -> Floats:
        value = self._likelihood(self.members, theta.T) + self._barriers(theta)[0]
        return np.where(np.isfinite(value), value, -np.inf)

    def derivatives(self, theta: Floats) -> tuple[Floats, Floats]:
        self.state[0] = self.state[0].about(*self.split(theta))
        if self.batch.structure.effects:
            found = Differenced(self._likelihood, self.members, 2 * _STEP, 0).derivatives(theta)
        else:
            found = self._from_scores(theta)
        _, score, information = self._barriers(theta)
        return found[0] + score, found[1] + information

    def _likelihood(self, members: Ints, points: Floats) -> Floats:
        return self.state[0].log(*self.split(points.T, members), corrected=False)

    def _from_scores(self, theta: Floats) -> tuple[Floats, Floats]:
        """The score is exact, and so is the coefficients' information. The rest is differenced."""
        (batch, size), p = theta.shape, len(self.ridge)
        moves = np.vstack([np.zeros(size), _SCORE_STEP * np.eye(size)[p:]])
        points, members = (
            (theta[:, None] + moves).reshape(-1, size),
            self.members.repeat(len(moves)),
        )
        _, scores, own = self.state[0].slopes(*self.split(points, members))
        d = len(self.batch.information)
        scores[-d:] *= np.cosh(points.T[-d:]) / np.sqrt(self.batch.information[:, members])
        scores = scores.T.reshape(batch, len(moves), size)
        information = np.empty((batch, size, size))
        information[:, :p, :p] = own[..., :: len(moves)].T
        information[:, p:] = (scores[:, :1] - scores[:, 1:]) / _SCORE_STEP
        information[:, :p, p:] = information[:, p:, :p].mT
        return scores[:, 0], (information + information.mT) / 2

    def _barriers(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Their log, its gradient and minus its Hessian."""
        (cases, beta), p = self.split(theta), len(self.ridge)
        pins, gap = self.pins[self.members], beta.T - self.start[self.members, :p]
        pull, guard = np.matvec(pins, gap), 2 * _GUARD * np.cosh(cases.s.T)
        wall, side = (cases.entries.T / _WALL) ** 8, np.sign(theta[:, -len(cases.entries) :])
        log = (np.vecdot(pull, gap) + self.ridge @ beta**2) / 2 + guard.sum(1) + wall.sum(1)
        score = np.hstack([pull + self.ridge * beta.T, guard * np.tanh(cases.s.T), 8 * wall * side])
        bends = np.hstack([self.ridge * np.ones_like(gap), guard, 64 * wall])
        information = bends[..., None] * np.eye(theta.shape[1])
        information[:, :p, :p] += pins
        return -log, -score, information


def _rules(batch: Batch) -> list[Cubature]:
    """From coarse to fine, as far as memory allows."""
    k, n = batch.structure.leading.x.shape
    rules = [rule(k, order) for order in ORDERS.get(k, (0,))]
    return rules[:1] + [each for each in rules[1:] if len(each.log_weights) * n <= _MOST_POINTS]


def _enough(best: Maximum, rules: list[Cubature], effort: Effort) -> Cubature:
    """The coarsest rule that the next would move by no more than the tolerance, in sds.

    Larger variances are harder, so the rules are tried in the upper part of the posterior.
    """
    assert best.likelihood is not None
    batch, size = best.batch, len(best.xi)
    se = np.sqrt(np.diagonal(best.covariance, axis1=1, axis2=2)[:, -size:].T)
    xi = (
        best.xi + np.copysign(np.minimum(se, 0.5), best.xi) * batch.structure.grouped.is_sd[:, None]
    )
    cases = best.cases._replace(entries=entries_of(xi, batch.information))
    r, first = batch.structure.effects, best.covariance.shape[1] - size

    def score(rule: Cubature) -> Floats:
        assert best.likelihood is not None
        found = replace(best.likelihood, rule=rule).slopes(cases, best.beta).score[r:]
        own = len(found) - first
        found[first:] *= (np.cosh(xi) / np.sqrt(batch.information))[:own]
        return np.pad(found, ((0, size - own), (0, 0))).T

    # The gap is a length over all the parameters, of which a target takes only a part.
    last, columns = score(rules[0]), len(batch.structure.leading.x)
    for coarse, fine in pairwise(rules):
        gap = (finer := score(fine)) - last
        gains = np.vecdot(np.matvec(best.covariance, gap), gap)[best.found]
        if len(gains) and np.median(gains) <= (effort.tolerance * columns) ** 2:
            return coarse
        last = finer
    return rules[-1]
