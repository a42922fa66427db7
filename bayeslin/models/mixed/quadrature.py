"""The likelihood of a binomial or count response, with the leading effects integrated out.

Each leading group gets adaptive Gauss-Hermite quadrature. The score is then the mean of the score
given the effects, and the information is its mean information less its variance (Louis).
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from bayeslin.arrays import Floats
from bayeslin.families import Derivatives, Family
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.structure import Cases, Structure, of_members

ORDERS = {1: (5, 7, 11, 17, 31), 2: (3, 4, 5, 7, 11), 3: (3, 4, 5, 7), 4: (3, 4)}
"""The points to a dimension that may be used, by the number of effects in a group."""
MODES_FOUND = 1e-3
"""A last step to the groups' modes, in sds. It is still taken, and leaves about its square."""
_MANY_EFFECTS_PAIRS = 32
"""The fewest mirrored points of the rule for more effects than `ORDERS` has."""
_NEGLIGIBLE_WEIGHT = 1e-13
"""Of a product rule's corners, which are left out."""
_STEPS = 60


class Cubature(NamedTuple):
    """Integrates f as the sum of exp(log_weights) f(points), if f is near a standard normal."""

    points: Floats
    log_weights: Floats


@cache
def rule(dimension: int, order: int) -> Cubature:
    """A product rule or, in more dimensions than that can bear, one that is exact for cubics."""
    if dimension in ORDERS:
        nodes, masses = hermegauss(order)
        points = np.array(list(product(nodes, repeat=dimension))).T
        weights = np.prod(list(product(masses / masses.sum(), repeat=dimension)), axis=1)
        points, weights = (each[..., weights > _NEGLIGIBLE_WEIGHT] for each in (points, weights))
    else:
        pairs = max(_MANY_EFFECTS_PAIRS, 2 * dimension)
        half = np.linalg.qr(fixed_normals(pairs, dimension))[0].T * np.sqrt(pairs)
        points, weights = np.hstack([half, -half]), np.full(2 * pairs, 0.5 / pairs)
    return Cubature(points, np.log(weights) + (points**2).sum(axis=0) / 2)


def fixed_normals(*shape: int) -> Floats:
    """Part of an integration rule, and so always the same. NumPy keeps this stream frozen."""
    return np.random.RandomState(0).standard_normal(shape)


class Tangent(NamedTuple):
    """The log likelihood as a quadratic in each leading group's effects u, for a dense vector b:
    u'(pull - cross b) - u' own u / 2. It predicts the groups' modes at parameters nearby."""

    own: Floats
    cross: Floats
    pull: Floats

    def take(self, some: slice | np.ndarray) -> Self:
        return type(self)(*(each if each.shape[-1] == 1 else each[..., some] for each in self))


class Slopes(NamedTuple):
    log: Floats
    score: Floats
    """In the dense vector, then the log scales, then the leading factor's entries."""
    information: Floats
    """In the dense vector."""


@dataclass(frozen=True, eq=False)
class Block:
    """Some cases, each at a dense vector that holds real effects, not standard ones."""

    structure: Structure
    family: Family
    y: Floats
    counts: Floats
    s: Floats
    root: Floats
    """The leading factor's part of L."""
    dense: Floats

    @classmethod
    def of(
        cls,
        structure: Structure,
        family: Family,
        y: Floats,
        counts: Floats | None,
        cases: Cases,
        dense: Floats,
    ) -> Self:
        """At a dense vector of standard effects. `y` and `counts` have a column for each member."""
        root, span = structure.grouped.root(cases.entries), structure.leading.span
        counts = np.ones((structure.leading.count, 1)) if counts is None else counts
        y, counts = of_members(y, cases.members), of_members(counts, cases.members)
        return cls(
            structure, family, y, counts, cases.s, root[span, span], structure.scaled(root, dense)
        )

    @cached_property
    def base(self) -> Floats:
        return self.structure.predictor(self.dense)

    def predictor(self, u: Floats) -> Floats:
        """From standard effects, (column, group, case) or (column, group, point, case)."""
        eta = self.structure.leading_predictor(self.real(u))
        eta += self.base if u.ndim == 3 else self.base[:, None]
        return eta

    def rows(self, eta: Floats) -> Derivatives:
        """The family's derivatives. It takes the rows last, so it is given transposed views."""
        y, s = (self.y, self.s) if eta.ndim == 2 else (self.y[:, None], self.s[:, None])
        score, information = self.family.derivatives(y.T, eta.T, s.T)
        return Derivatives([each.T for each in score], {(0, 0): information[0, 0].T})

    def tangent(self, eta: Floats) -> Tangent:
        """About this predictor."""
        (score, *_), information = self.rows(eta)
        weights, structure = information[0, 0], self.structure
        pull = structure.column_sums(score + weights * (eta - structure.offset[:, None]))
        return Tangent(structure.own_gram(weights), structure.cross_gram(weights), pull)

    def predicted(self, tangent: Tangent) -> tuple[Floats, Floats]:
        """The groups' standard effects at their modes, and the roots of their precisions."""
        pull = tangent.pull - np.einsum("adgm,dm->agm", tangent.cross, self.dense)
        precision = self.precision(tangent.own)
        return stacks.solve(precision, self.lowered(pull)), precision

    def modes(self, tangent: Tangent, tolerance: float) -> tuple[Floats, Floats]:
        """The same by Newton's method from there, until no step is `tolerance` sds long.

        A step that moves a predictor by r is cut by log(1 + r) / r. Where the information changes
        no faster than exp(eta), that always climbs, and needs no line search for every group.
        """
        structure, (u, precision) = self.structure, self.predicted(tangent)
        for _ in range(_STEPS):
            (score, *_), information = self.rows(self.predictor(u))
            precision = self.precision(structure.own_gram(information[0, 0]))
            whitened = stacks.forward(precision, self.lowered(structure.column_sums(score)) - u)
            step = stacks.backward(precision, whitened)
            moves = np.abs(self.real(step))
            reach = np.einsum("ag,agm->gm", structure.reach, moves) + 1e-300
            u = u + step * (np.log1p(reach) / reach)
            if not (np.abs(whitened) > tolerance).any():
                break
        return u, precision

    def moves(self, tangent: Tangent, steps: Floats) -> tuple[Floats, Floats]:
        """How (dense, step, case) steps move the predictor, as the groups' modes follow them; and
        how they move those modes."""
        structure = self.structure
        pulls = self.lowered(np.einsum("adgm,dcm->agcm", tangent.cross, steps))
        follow = -stacks.solve(self.precision(tangent.own)[:, :, :, None], pulls)
        rows = structure.leading_predictor(self.real(follow))
        return rows + structure.times(steps), follow

    def reduced(self, tangent: Tangent, eta: Floats) -> Floats:
        """The information in the dense vector, as the groups' modes follow it."""
        taken = stacks.forward(self.precision(tangent.own), self.lowered(tangent.cross))
        weights = self.rows(eta).information[0, 0] * self.counts[self.structure.leading.codes]
        return self.structure.gram(weights) - sum(map(stacks.gram, taken * np.sqrt(self.counts)))

    def real(self, u: Floats) -> Floats:
        """L times the first axis: standard effects as real ones."""
        return np.einsum("abm,b...m->a...m", self.root, u)

    def lowered(self, sums: Floats) -> Floats:
        """L' times the first axis."""
        return np.einsum("bam,b...m->a...m", self.root, sums)

    def precision(self, own: Floats) -> Floats:
        matrices = self.lowered(self.lowered(own).swapaxes(0, 1))
        stacks.diagonal(matrices)[...] += 1
        return stacks.cholesky(matrices)

    def joint(self, u: Floats, eta: Floats) -> Floats:
        """Each group's log density at (column, group, point, case) standard effects."""
        kernel = self.family.kernel(self.y[:, None].T, eta.T, self.s[:, None].T).T
        return self.structure.sums(kernel) - np.einsum("a...,a...->...", u, u) / 2

    def constant(self) -> Floats | float:
        """The terms that the kernel leaves out, where they depend on the scales."""
        if not len(self.s):
            return 0.0
        w = (self.counts[self.structure.leading.codes] * self.structure.w[:, None]).T
        y, eta = self.y.T, np.zeros(self.base.shape[::-1])
        whole = self.family.log_likelihood(y, w, eta, self.s.T)
        return whole - np.vecdot(self.family.kernel(y, eta, self.s.T), w)

    def log(self, modes: tuple[Floats, Floats], rule: Cubature) -> Floats:
        """Without the `constant`."""
        return self._integral(modes, rule)[0]

    def slopes(self, modes: tuple[Floats, Floats], rule: Cubature) -> Slopes:
        log, u, eta, chance = self._integral(modes, rule)
        structure, (scores, information) = self.structure, self.rows(eta)
        chance /= chance.sum(axis=1, keepdims=True)
        counted = chance * self.counts[:, None]
        by_group = structure.dense_sums(scores[0])
        mean = np.einsum("dgqm,gqm->dgm", by_group, chance)
        by_group -= mean[:, :, None]
        by_group *= np.sqrt(counted)
        weights = np.einsum("nqm,nqm->nm", information[0, 0], counted[structure.leading.codes])
        variance = stacks.gram(by_group.reshape(len(by_group), -1, len(log)))
        pulls = np.einsum("agqm,bgqm->abm", structure.column_sums(scores[0]) * counted, u)
        score = [
            *(mean * self.counts).sum(axis=1),
            *(np.einsum("gqm,gqm->m", structure.sums(each), counted) for each in scores[1:]),
            *(pulls[a, b] for a, b in structure.grouped.pairs if a < len(pulls)),
        ]
        return Slopes(log, np.array(score), structure.gram(weights) - variance)

    def means(self, modes: tuple[Floats, Floats], rule: Cubature) -> tuple[Floats, Floats, Floats]:
        """The log likelihood; and given the data, the means of the effects and the rows' scores."""
        log, u, eta, chance = self._integral(modes, rule)
        chance /= chance.sum(axis=1, keepdims=True)
        score = np.einsum(
            "nqm,nqm->nm", self.rows(eta).score[0], chance[self.structure.leading.codes]
        )
        return log, np.einsum("agqm,gqm->agm", u, chance), score

    def following(
        self, modes: tuple[Floats, Floats], tangent: Tangent, rule: Cubature
    ) -> tuple[Floats, Floats]:
        """The log likelihood, and its score in the dense vector as the points follow the modes.

        An exact rule would make `slack` zero. Allowing for it cancels most of a coarse one's error.
        """
        structure, (log, u, score) = self.structure, self.means(modes, rule)
        slack = self.real(stacks.solve(modes[1], self.lowered(structure.column_sums(score)) - u))
        direct = structure.totals(score * self.counts[structure.leading.codes])
        return log, direct - np.einsum("adgm,agm->dm", tangent.cross, slack * self.counts)

    def _integral(
        self, modes: tuple[Floats, Floats], rule: Cubature
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """The log likelihood; and at the points, the effects, predictors and relative masses."""
        centre, precision = modes
        u = stacks.backward(precision[:, :, :, None], rule.points[:, None, :, None])
        u += centre[:, :, None]
        eta = self.predictor(u)
        mass = self.joint(u, eta)
        mass += rule.log_weights[:, None]
        top = mass.max(axis=1)
        mass -= top[:, None]
        np.exp(mass, out=mass)
        groups = top + np.log(mass.sum(axis=1) / stacks.diagonal(precision).prod(axis=0))
        return (groups * self.counts).sum(axis=0), u, eta, mass
