"""From an estimate to the posterior that the engines integrate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.newton import NEGLIGIBLE, Mode, log_mass, maximise
from bayeslin.inference.proposal import Piece, Proposal, split
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.guesses import first_guess, level_guess
from bayeslin.models.regression.learnt import learnt_ridges
from bayeslin.models.regression.least_squares import Solved
from bayeslin.models.regression.separation import undetermined, with_fallback
from bayeslin.models.regression.sizes import Layout
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.starts import all_modes, conflict_starts
from bayeslin.models.regression.variational import Variational, variational_fit


@dataclass(frozen=True, eq=False)
class Posterior:
    """The posteriors of a batch, each a sum of one or more pieces with a single bump.

    A learnt prior gives a piece for each value of its hyperparameter, and a likelihood with
    several modes a piece for each mode. `density` and `mode` have one row per piece.
    """

    space: ColumnSpace
    density: Density
    mode: Mode
    owner: Ints
    """Each piece's member, in increasing order."""
    component: Ints
    """Each piece's place on the learnt prior's grid. Modes of one density share a place."""
    fallback: bool

    @property
    def size(self) -> int:
        return int(self.owner[-1]) + 1

    def take(self, pieces: Mask) -> Self:
        """Only these pieces, with the members that remain numbered afresh."""
        owner = np.unique(self.owner[pieces], return_inverse=True)[1]
        density, mode = self.density.take(pieces), self.mode.take(pieces)
        return replace(
            self, density=density, mode=mode, owner=owner, component=self.component[pieces]
        )

    def rows_of(self, member: int) -> Ints:
        return np.flatnonzero(self.owner == member)

    @cached_property
    def shared(self) -> Mask:
        """Which pieces share their density with another mode."""
        same = (np.diff(self.owner) == 0) & (np.diff(self.component) == 0)
        return np.append(same, False) | np.append(False, same)

    @cached_property
    def laplace(self) -> Gaussian:
        return self.mode.gaussian()

    @cached_property
    def log_mass(self) -> Floats:
        return log_mass(self.density.log(self.mode.point), self.mode.information)

    def shares(self, member: int) -> Floats:
        """Laplace's approximation to the probabilities of a member's pieces."""
        rows = self.rows_of(member)
        return softmax(self.log_mass[rows]) if len(rows) > 1 else np.ones(1)

    @cached_property
    def float32(self) -> Mask:
        """Which pieces can be evaluated in single precision."""
        covariance = self.laplace.covariance
        step = covariance[:, -1] / np.sqrt(covariance[:, -1, -1:])  # one sd long
        return self.density.float32_is_safe(self.mode.point, step)

    @cached_property
    def variational(self) -> Variational:
        """The variational Gaussian of each piece."""
        return variational_fit(self.density, self.laplace, bool(self.float32.all()))

    @property
    def cost(self) -> int:
        columns = self.space.columns
        extra = columns.p**2 // 20 + 8 if self.density.penalty.jeffreys else 0
        return (columns.n + 10 * columns.p) * (1 + columns.p // 40 + extra)

    def pieces(self, member: int) -> list[Piece]:
        rows, out = self.rows_of(member), []
        for component in np.unique(self.component[rows]):
            modes = rows[self.component[rows] == component]
            whole = [self._whole(row) for row in modes]
            out += split(whole, self.log_mass[modes]) if len(modes) > 1 else whole
        return out

    def _whole(self, row: int) -> Piece:
        start = (self.laplace if self.shared[row] else self.variational.gaussian).take(row)
        log_grid = partial(self.density.log_grid, row, float32=bool(self.float32[row]))
        return Piece(log_grid, Proposal(start.mean, start.root), self.cost)


def posteriors(estimate: Estimate, layout: Layout) -> Iterator[tuple[Ints, Posterior | str]]:
    """Groups of members, each with its posterior or the reason why it has none."""
    spec, unclosed = estimate.spec, _unclosed(estimate) if estimate.separated else {}
    improper = np.isin(estimate.sample.members, list(unclosed))
    exact = fits_exactly(estimate)
    unfit = ~exact & ~improper & ~estimate.mode.found
    failures = (
        (exact, "the model fits the response exactly, which leaves no noise to measure"),
        (unfit, "Newton's method found no maximum of the likelihood"),
        (improper & spec.prior.strict, "the data are separated, so a flat prior has no posterior"),
    )
    good = np.ones_like(exact)
    for failed, reason in failures:
        if failed.any():
            yield np.flatnonzero(failed), reason
        good &= ~failed
    groups = [(np.flatnonzero(good & ~improper), None), *_alike(unclosed, good)]
    for members, basis in groups:
        if len(members):
            kept = _kept(posterior := _posterior(estimate, layout, members, basis))
            solved = np.isin(np.arange(len(members)), posterior.owner[kept])
            if not solved.all():
                yield members[~solved], "Newton's method found no mode of the posterior"
            if solved.any():
                yield members[solved], posterior if kept.all() else posterior.take(kept)


def _unclosed(estimate: Estimate) -> dict[int, Floats]:
    """The members whose prior leaves a separated direction open, with a basis of those."""
    density = estimate.spec.posterior(estimate.space, estimate.sample)
    if density.penalty.jeffreys:
        return {}
    if not len(density.penalty.root):
        return estimate.separated
    bases = {
        member: undetermined(density.take(np.array([member])), estimate.mode.point[member])
        for member in estimate.separated
    }
    return {member: basis for member, basis in bases.items() if basis.size}


def _alike(bases: dict[int, Floats], wanted: Mask) -> list[tuple[Ints, Floats]]:
    """The wanted members, grouped by the space that their basis spans."""
    groups: dict[bytes, list[int]] = {}
    for member, basis in bases.items():
        if wanted[member]:
            groups.setdefault((np.round(basis @ basis.T, 6) + 0.0).tobytes(), []).append(member)
    return [(np.array(members), bases[members[0]]) for members in groups.values()]


def _kept(posterior: Posterior) -> Mask:
    """The pieces whose mode was found and whose mass is not negligible."""
    found, owner = posterior.mode.found, posterior.owner
    if len(owner) == posterior.size:
        return found
    mass = np.where(found, posterior.log_mass, -np.inf)
    best = np.maximum.reduceat(mass, np.unique(owner, return_index=True)[1])
    return found & (mass >= best[owner] + NEGLIGIBLE)


def fits_exactly(estimate: Estimate) -> Mask:
    density, family = estimate.density, estimate.spec.family
    if not family.free:
        return np.zeros(estimate.sample.size, bool)
    exact = np.broadcast_to(estimate.freedom < 1, estimate.sample.size)
    if family.location and family.free[0].role == "scale":
        sigma = np.exp(density.scales(estimate.mode.point)[:, 0])
        return exact | ~(sigma > 1e-14 * np.abs(density.y).max(axis=1) + 1e-130)
    return exact


def _posterior(
    estimate: Estimate, layout: Layout, members: Ints, unclosed: Floats | None
) -> Posterior:
    spec, sample = estimate.spec, estimate.sample.take(members)
    learnt = any(smooth.learnt for smooth in spec.smooths)
    space = spec.space(layout.rich_index(spec)) if learnt else estimate.space
    density = spec.posterior(space, sample)
    fallback = unclosed is not None
    if unclosed is not None:
        basis = np.zeros((space.columns.p, unclosed.shape[1]))
        basis[np.searchsorted(space.index, estimate.space.index)] = unclosed
        density = with_fallback(density, basis, spec.sample.w[0])
    owner, component = sample.members, np.zeros(sample.size, int)
    if learnt:
        ridge, constant = learnt_ridges(estimate, layout, members, space)
        owner, component = np.divmod(np.arange(len(ridge)), len(ridge) // sample.size)
        penalty = replace(density.penalty, ridge=ridge, constant=constant)
        density = replace(density.take(owner), penalty=penalty)
    elif isinstance(estimate.mode, Solved) and density.penalty.flat:
        mode = _at_likeliest_scale(estimate.mode.take(members), density)
        return Posterior(space, density, mode, owner, component, fallback)
    elif density.family.unimodal and _same_penalty(density, estimate.density):
        return Posterior(space, density, estimate.mode.take(members), owner, component, fallback)

    start = _embedded(estimate, _finite_mle(estimate, members), space)[owner]
    first = maximise(density, _shrunk(density, start))
    rows, which = np.nonzero(members[owner, None] == estimate.rivals[0])
    rivals = _shrunk(density.take(rows), _embedded(estimate, estimate.rivals[1][which], space))
    yielding = conflict_starts(density, first)
    starts = np.append(rows, yielding[0]), np.vstack([rivals, yielding[1]])
    rows, mode = all_modes(density, first, starts)
    return Posterior(space, density.take(rows), mode, owner[rows], component[rows], fallback)


def _at_likeliest_scale(mode: Solved, density: Density) -> Mode:
    """The estimate divides its residual sum of squares by n - p, and the posterior's mode by n."""
    if not density.family.free:
        return mode
    p, point = density.columns.p, mode.point.copy()
    share = 1 - p / density.w.sum(axis=1)[:, None, None]
    point[:, p] += np.log(share[:, 0, 0]) / 2
    return replace(
        mode, point=point, information=mode.information / share, covariance=mode.covariance * share
    )


def _shrunk(density: Density, start: Floats) -> Floats:
    """Shrink terms as their ridge will: a huge penalty would blind the line search to the rest."""
    if not len(start) or not density.penalty.ridge.any():
        return start
    fisher = density.family.expected_information(density.predictor(start), density.scales(start))
    start = start / (1 + density.penalty.ridge / np.vecdot(fisher, density.w)[:, None])
    if (outside := ~np.isfinite(density.log(start))).any():
        start[outside] = level_guess(density.take(outside))
    return start


def _same_penalty(posterior: Density, likelihood: Density) -> bool:
    prior = posterior.penalty
    return not (len(prior.root) or prior.jeffreys or likelihood.penalty.guarded)


def _finite_mle(estimate: Estimate, members: Ints) -> Floats:
    """The MLE or, where it lies at infinity, a point that does not."""
    point = estimate.mode.point[members]
    if (far := np.isin(members, list(estimate.separated))).any():
        point[far] = first_guess(estimate.density.take(members[far]), int(far.sum()))
    return point


def _embedded(estimate: Estimate, points: Floats, space: ColumnSpace) -> Floats:
    """Points of the estimate's space as starts in `frame`, with no shape left at its boundary."""
    start = np.zeros((len(points), space.size))
    start[:, space.positions(estimate.space)] = points
    for i, each in enumerate(estimate.spec.family.free, space.columns.p):
        if each.limits and each.prior:
            mean, sd = each.prior
            start[:, i] = np.clip(start[:, i], mean - 2 * sd, mean + 2 * sd)
    return start
