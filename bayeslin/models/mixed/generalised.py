"""A binomial or count response: the posterior of the dense vector, given the variances.

Newton's method finds its mode under the exact likelihood of `quadrature`. A few draws about that
mode then correct the Gaussian's mass and moments by their importance weights. The weights' cubic
term has known moments, so only the remainder is left to the draws.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.families import Family
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.quadrature import (
    MODES_FOUND,
    Block,
    Cubature,
    Slopes,
    Tangent,
    fixed_normals,
)
from bayeslin.models.mixed.structure import (
    Cases,
    Conditional,
    Ridge,
    Structure,
    in_blocks,
)

_ROUGH, _TIGHT = 0.3, 1e-4
"""Last steps, in sds. Importance weights make up for the first; the second bears differencing."""
_STEPS, _USUAL_STEPS = 25, 5
"""The few cases that need more than the usual steps go on together, and hold up no others."""
_MOST_EXCESS = 4.0
"""The most by which a step is shortened, since the next may run in a direction that needs less."""
_NUDGE = 1e-3
"""In the predictor: the step by which the information is differenced."""
_EFFECT_PAIRS = 8
"""Draws that correct Laplace's approximation over further factors, in a posterior density."""


class Corrections(NamedTuple):
    """For each case, in terms of the Gaussian about the mode. Targets run along a first axis."""

    log_mass: Floats
    """To be added to Laplace's."""
    mean: Floats
    second: Floats
    third: Floats
    """Moments about `mean`."""
    noise: Floats
    """The variance that the draws leave in a 95% endpoint."""
    matching: Floats
    """The move from a flat prior to a probability-matching one, to first order."""


@dataclass(frozen=True, eq=False)
class GeneralisedLikelihood:
    """`y` is (row, member), and `counts` says how often each member holds each leading group."""

    structure: Structure
    family: Family
    y: Floats
    counts: Floats | None
    rule: Cubature
    start: Floats
    """Each member's dense vector, with standard effects, from which searches begin."""
    tangent: Tangent
    """Each member's, likewise."""

    @classmethod
    def of(
        cls,
        structure: Structure,
        family: Family,
        y: Floats,
        counts: Floats | None,
        rule: Cubature,
        cases: Cases,
        beta: Floats,
    ) -> Self:
        """Given a rough guess for each member."""
        start = np.vstack([np.zeros((structure.effects, beta.shape[1])), beta])
        eta = family.first_predictor(y, structure.w[:, None]) * np.ones(beta.shape[1])
        tangent = Block.of(structure, family, y, counts, cases, start).tangent(eta)
        return cls(structure, family, y, counts, rule, start, tangent)

    @property
    def cost(self) -> int:
        """Roughly the numbers that one case works on."""
        structure = self.structure
        largest = max(structure.columns.n, structure.size * structure.leading.count // 2)
        return largest * len(self.rule.log_weights)

    def block(self, cases: Cases, dense: Floats) -> Block:
        return Block.of(self.structure, self.family, self.y, self.counts, cases, dense)

    def about(self, cases: Cases, beta: Floats) -> Self:
        """With these members' searches beginning here."""
        start = self.start.copy()
        dense, tangent = self._started(cases, beta), self.tangent.take(cases.members)
        if self.structure.effects:
            dense = self._climb(cases, dense, None, _ROUGH)[0].mode
        block = self.block(cases, dense)
        found = block.tangent(block.predictor(block.modes(tangent, _ROUGH)[0]))
        start[:, cases.members], whole = dense, Tangent(*(each.copy() for each in self.tangent))
        for old, new in zip(whole, found, strict=True):
            old[..., cases.members] = new
        return replace(self, start=start, tangent=whole)

    def slopes(self, cases: Cases, beta: Floats) -> Slopes:
        """With any further factors' effects held where searches begin."""

        def work(some: slice) -> Slopes:
            own = cases.take(some)
            block = self.block(own, self._started(own, beta[:, some]))
            return block.slopes(block.modes(self.tangent.take(own.members), MODES_FOUND), self.rule)

        return Slopes(*in_blocks(work, cases, self.cost))

    def log(self, cases: Cases, beta: Floats, corrected: bool = True) -> Floats:
        """With the effects integrated out, up to a constant.

        Further factors' effects get Laplace's approximation, `corrected` by a few fixed draws.
        """
        r = self.structure.effects

        def work(some: slice) -> list[Floats]:
            own = cases.take(some)
            dense = self._started(own, beta[:, some])
            if not r:
                block = self.block(own, dense)
                modes = block.modes(self.tangent.take(own.members), _ROUGH / 10)
                return [block.log(modes, self.rule) + block.constant()]
            found = self._climb(own, dense, None, _ROUGH / 10 if corrected else _TIGHT)[0]
            if not corrected:
                return [found.log_mass]
            z = _antithetic(fixed_normals(r, _EFFECT_PAIRS, 1))
            tangent = self._at_mode(own, found)[1]
            weights = self._log_weights(own, found, tangent, z, 0, None)
            return [found.log_mass + np.logaddexp.reduce(weights) - np.log(len(weights))]

        return in_blocks(work, cases, self.cost)[0]

    def conditional(self, cases: Cases, ridge: Ridge, first: int = 0) -> Conditional:
        """Of the dense vector from its `first` entry on, by Laplace's approximation."""

        def climbed(cases: Cases, dense: Floats, steps: int) -> list[Floats]:
            def work(some: slice) -> list[np.ndarray]:
                found, going = self._climb(cases.take(some), dense[:, some], ridge, _ROUGH, steps)
                return [found.mode, going, *found.onwards(first)]

            return in_blocks(work, cases, self.cost)

        ends, going, *parts = climbed(cases, self.start[:, cases.members], _USUAL_STEPS)
        if len(slow := np.flatnonzero(going)):
            further = climbed(cases.take(slow), ends[:, slow], _STEPS - _USUAL_STEPS)[2:]
            parts = [part.copy() for part in parts]  # some are views of the caller's arrays
            for part, better in zip(parts, further, strict=True):
                part[..., slow] = better
        return Conditional(*parts)

    def corrections(
        self, cases: Cases, found: Conditional, ridge: Ridge, loadings: Floats, half: Floats
    ) -> Corrections:
        """Of targets with unit (dense, target, case) `loadings` on the whitened dense vector, from
        the standard normal (dense, draw, case) draws in `half` and their mirror images."""

        def work(some: slice) -> Corrections:
            own = found.take(some)
            return self._corrected(
                cases.take(some), own, ridge, loadings[..., some], half[..., some]
            )

        width = max(half.shape[1], *loadings.shape[:2])
        return Corrections(*in_blocks(work, cases, self.structure.columns.n * width))

    def log_weights(self, cases: Cases, found: Conditional, ridge: Ridge, z: Floats) -> Floats:
        """Of (dense, draw, case) standard draws about the mode, relative to Laplace's mass."""
        return self._log_weights(cases, found, self._at_mode(cases, found)[1], z, 0, ridge)

    def _started(self, cases: Cases, beta: Floats) -> Floats:
        return np.vstack([self.start[: self.structure.effects, cases.members], beta])

    def _climb(
        self,
        cases: Cases,
        dense: Floats,
        ridge: Ridge | None,
        tolerance: float,
        steps: int = _STEPS,
    ) -> tuple[Conditional, Mask]:
        """Over the whole dense vector or, with no `ridge`, its effects; and which are not done.

        This is not `maximise`, whose line search would integrate every group twice a step. The
        curvature is that at the groups' modes. Unlike Louis's, it stays sound under a coarse rule.
        But at a large variance it can be under half the truth, and full steps would swing for ever.
        So each is shortened by the excess curvature that the last one met.
        """
        structure, r = self.structure, self.structure.effects
        free, tangent = len(dense) if ridge else r, self.tangent.take(cases.members)
        covariance, dense = structure.grouped.root(cases.entries), dense.copy()
        taken: Floats = np.zeros((free, dense.shape[1]))
        before = taken
        for _ in range(steps):
            block = self.block(cases, dense)
            modes = block.modes(tangent, max(tolerance, MODES_FOUND))
            eta = block.predictor(modes[0])
            tangent = block.tangent(eta)
            log, score = block.following(modes, tangent, self.rule)
            score = structure.scaled(covariance, score, transpose=True)
            information = structure.standardised(covariance, block.reduced(tangent, eta))
            score[:r] -= dense[:r]
            log = log + self._log_prior(dense, ridge)
            if ridge and len(ridge.rows):
                score[r:] -= ridge.rows.T @ ridge.misfit(dense[r:])
                information[r:, r:] += (ridge.rows.T @ ridge.rows)[..., None]
            root = stacks.mended_cholesky(information[:free, :free])
            whitened, step = stacks.forward(root, score[:free]), np.zeros(dense.shape)
            step[:free], gain = stacks.backward(root, whitened), (whitened**2).sum(axis=0)
            if not (going := gain > tolerance**2).any():
                dense += step
                break
            # Past a unit of the predictor the quadratic cannot be trusted.
            moves = structure.times(structure.scaled(covariance, step))
            reach = np.maximum(np.abs(moves).max(axis=0), 1)
            expected = (np.einsum("abm,am->bm", root, taken) ** 2).sum(axis=0)
            met = ((before - score[:free]) * taken).sum(axis=0)
            excess = np.clip(met / (expected + 1e-300), 1, _MOST_EXCESS)
            taken, before = step[:free] * (1 + np.log(reach)) / (reach * excess), score[:free]
            dense[:free] += taken
        mass = log + block.constant() + gain / 2 - stacks.log_determinant(root)
        return Conditional(mass, dense, root, cases.s), going

    def _log_prior(self, dense: Floats, ridge: Ridge | None) -> Floats:
        r = self.structure.effects
        return (ridge.log(dense[r:]) if ridge else 0) - (dense[:r] ** 2).sum(axis=0) / 2

    def _at_mode(self, cases: Cases, found: Conditional) -> tuple[Block, Tangent, Floats]:
        block = self.block(cases, found.mode)
        eta = block.predictor(block.modes(self.tangent.take(cases.members), _ROUGH)[0])
        return block, block.tangent(eta), eta

    def _log_weights(
        self,
        cases: Cases,
        found: Conditional,
        tangent: Tangent,
        z: Floats,
        shift: Floats | int,
        ridge: Ridge | None,
    ) -> Floats:
        steps = stacks.backward(found.root, z + shift)
        dense = np.repeat(found.mode[:, None], z.shape[1], axis=1)
        dense[: len(steps)] += steps
        dense = dense.reshape(len(dense), -1)
        origin: Ints = np.tile(np.arange(len(cases.members)), z.shape[1])
        drawn = cases.take(origin)

        def work(some: slice) -> list[Floats]:
            block = self.block(drawn.take(some), dense[:, some])
            return [block.log(block.predicted(tangent.take(origin[some])), self.rule)]

        log = in_blocks(work, drawn, self.cost)[0] + self._log_prior(dense, ridge)
        height = found.log_mass + stacks.log_determinant(found.root)
        height = height - self.block(cases, found.mode).constant()
        return np.nan_to_num(log.reshape(z.shape[1], -1) - height, nan=-np.inf) + (z**2).sum(0) / 2

    def _corrected(
        self, cases: Cases, found: Conditional, ridge: Ridge, loadings: Floats, half: Floats
    ) -> Corrections:
        structure, pairs = self.structure, half.shape[1]
        block, tangent, eta = self._at_mode(cases, found)
        low, high = (block.rows(eta + each).information[0, 0] for each in (-_NUDGE, _NUDGE))
        counts = block.counts[structure.leading.codes]
        third = ((low - high) * counts * (structure.w[:, None] / (2 * _NUDGE))).T[:, None]
        axes = stacks.backward(found.root, np.eye(len(half))[..., None])
        axes = structure.scaled(structure.grouped.root(cases.entries), axes)
        rows = np.ascontiguousarray(block.moves(tangent, axes)[0].T)  # (case, dense, row)

        def cubic(directions: Floats) -> Floats:
            moves = directions.T @ rows
            return np.vecdot(moves * moves, moves * third).T

        def shift_from(first: int) -> Floats:
            """Of the mean, by the spread along the whitened axes from this one on."""
            return np.vecdot(rows, third * (rows[:, first:] ** 2).sum(axis=1, keepdims=True)).T / 2

        shift = shift_from(0)
        z = _antithetic(half)
        log = self._log_weights(cases, found, tangent, z, shift[:, None], ridge)
        top = log.max(axis=0)
        weights = np.exp(log - top)
        mass = weights.mean(axis=0)
        plus, minus = np.split(weights / mass, 2)
        even, odd = (plus + minus) / 2 - 1, (plus - minus) / 2
        control = cubic(half) / 6 - (shift[:, None] * half).sum(axis=0)
        # At a large variance the cubic term misleads, and so it counts only as far as it fits.
        trust = np.clip((odd * control).sum(axis=0) / ((control**2).sum(axis=0) + 1e-300), 0, 1)
        odd -= trust * control

        u, skewness = np.einsum("dqm,djm->jqm", loadings, half), cubic(loadings)
        terms = odd[:, None] * u, even[:, None] * (u * u - 1), odd[:, None] * u * (u * u - 3)
        first, second, cube = (each.mean(axis=0) for each in terms)
        second, cube = second * pairs / (pairs - 1), cube + trust * skewness
        # Cornish and Fisher's coefficients at 1.96 carry each moment's noise to an endpoint.
        noise = (terms[0] + 0.47 * terms[2]).var(axis=0) + 0.96 * terms[1].var(axis=0)
        # The effects' share of the shift belongs to the likelihood, which no prior should undo.
        flat = shift_from(structure.effects) if structure.effects else shift
        moved, by_prior = (np.einsum("dqm,dm->qm", loadings, each) for each in (shift, flat))
        return Corrections(
            top + np.log(mass),
            moved + first,
            1 + second - first**2,
            cube - 3 * first * second + 2 * first**3,
            noise / (pairs - 1),
            trust * (skewness / 2 - 2 * by_prior),
        )


def _antithetic(half: Floats) -> Floats:
    return np.concatenate([half, -half], axis=1)
