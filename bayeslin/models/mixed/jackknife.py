"""The jackknife over groups, with the variances held at their estimates.

A mixed model is a regression on the effects' columns too, with one further row for each effect's
prior. Once the effects' columns are projected out of it, it has the marginal model's information
and score, group by group, and the ordinary jackknife over clusters applies.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask
from bayeslin.inference.newton import invertible
from bayeslin.intervals.jackknife import Jackknife, jackknife
from bayeslin.intervals.linearised import Linearised, Units
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.batch import Batch, holders
from bayeslin.models.mixed.maximum import Maximum
from bayeslin.models.mixed.quadrature import MODES_FOUND

_EMPTY = 1e-13
"""A column with this share of the rows' total weight is rounding error."""


@dataclass(frozen=True, eq=False)
class Augmented:
    """That regression. The data's rows come first, then the effects', factor by factor."""

    batch: Batch
    t: Floats
    """(member, coefficient, row)."""
    weight: Floats
    score: Floats
    ridge: Floats
    pearson: Floats
    """By member: the mean squared residual at the effects' modes, over what the model expects."""

    @classmethod
    def of(cls, best: Maximum, ridge: Floats) -> Self:
        batch, structure = best.batch, best.batch.structure
        r, p, w = structure.effects, structure.columns.p, structure.w[:, None]
        cases, sigma = best.cases, batch.sigma(best.s)
        block, root = batch.block(cases, best.dense), structure.grouped.root(cases.entries) * sigma
        if best.likelihood:
            modes = block.modes(best.likelihood.tangent, MODES_FOUND)
            _, u, score = block.means(modes, best.likelihood.rule)
            eta = block.predictor(modes[0])
            tangent, rows = block.tangent(eta), block.rows(eta)
        else:
            tangent = block.tangent(block.base)
            u = block.predicted(tangent)[0]
            rows = block.rows(eta := block.predictor(u))
            score = rows.score[0]
        information = rows.information[0, 0]
        steps = np.zeros((structure.size, p, batch.size))
        steps[r:] = np.eye(p)[..., None]
        if r:  # the other factors' effects follow the coefficients too
            gram = structure.standardised(root, block.reduced(tangent, eta))
            steps[:r] = -stacks.solve(stacks.cholesky(gram[:r, :r]), gram[:r, r:])
        moves, follow = block.moves(tangent, structure.scaled(root, steps))
        t = np.concatenate([moves, follow.reshape(-1, p, batch.size), steps[:r]])
        priors = -np.vstack([u.reshape(-1, batch.size), best.dense[:r] / sigma])
        weight, score = (
            np.vstack([information * w, np.ones(priors.shape)]),
            np.vstack([score * w, priors]),
        )

        counted = block.counts[structure.leading.codes]
        squares = (counted * w * rows.score[0] ** 2 / (information + 1e-300)).sum(axis=0)
        squares += (block.counts * u**2).sum(axis=(0, 1)) + (priors[u[..., 0].size :] ** 2).sum(0)
        return cls(batch, np.ascontiguousarray(t.T), weight.T, score.T, ridge, squares)

    def jackknife(self, gradients: Floats) -> Jackknife:
        """Crossed factors leave no independent units. Each is then left out in turn, a level at a
        time, and the one that shows the most error counts."""
        found = [self._over(units, gradients) for units in self.batch.partitions]
        widest = np.argmax([each.adjusted for each in found], axis=0)[None]
        parts = zip(*(vars(each).values() for each in found), strict=True)
        return Jackknife(*(np.take_along_axis(np.array(each), widest, 0)[0] for each in parts))

    @cached_property
    def _projected_out(self) -> tuple[Floats, Mask]:
        """An orthonormal basis of what the effects took from the columns, and its empty rows.

        A crossed factor's effects move when a unit is left out. Held still, they would seem to
        identify a coefficient that the unit alone carries. So they may move along these columns.
        """
        x = self.batch.structure.columns.t
        taken = np.pad(x, ((0, 0), (0, self.t.shape[-1] - x.shape[1]))) - self.t
        sizes, vectors = np.linalg.eigh(np.nan_to_num((taken * self.weight[:, None]) @ taken.mT))
        unused = ~(sizes > _EMPTY * self.weight.sum(axis=1, keepdims=True))
        return vectors.mT @ taken / np.sqrt(np.where(unused, np.inf, sizes))[..., None], unused

    def _over(self, units: Ints, gradients: Floats) -> Jackknife:
        codes = [units]
        for factor in self.batch.structure.grouped.factors:
            own = holders(factor.codes, units)
            if own is None:
                own = max(map(np.max, codes)) + 1 + np.arange(factor.count)
            codes += [own] * len(factor.x)
        clusters = np.concatenate(codes)
        copies = None if self.batch.repeats is None else self.batch.repeats.T
        counted = self.weight if copies is None else self.weight * copies[:, clusters]
        t, ridge = self.t, self.ridge * np.ones((len(self.t), 1))
        if len(self.batch.partitions) > 1:
            further, unused = self._projected_out
            t, ridge = np.hstack([t, further]), np.hstack([ridge, unused])
            gradients = np.concatenate([gradients, 0 * gradients], axis=-1)
        information = (t * counted[:, None]) @ t.mT + ridge[..., None] * np.eye(t.shape[1])
        covariance = np.linalg.inv(invertible(information))
        fit = Linearised(t, self.weight, self.score, covariance, gradients, copies)
        return jackknife(fit, Units(clusters))
