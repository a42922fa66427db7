"""The marginal likelihood of a Gaussian response, in closed form.

Write a leading group's columns as Z = QR, and c = Q'[X y]. With V the rows' covariance over
sigma^2, [X y]' V^-1 [X y] is the part within the groups, which no parameter changes, plus the sum
of c' (I + R L L' R')^-1 c. Nothing is subtracted, so a large variance loses no digits.
"""

from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.models.mixed import stacks
from bayeslin.models.mixed.structure import (
    Cases,
    Conditional,
    Ridge,
    Structure,
    in_blocks,
    of_members,
)

_RANK = 1e-12
"""A direction with this share of a group's largest variance is one that its rows do not span."""
_EXACT = 1e-13
"""The share of a sum of squares that may be rounding error."""


class LinearLikelihood:
    """`y` is (row, member), and `counts` says how often each member holds each leading group."""

    def __init__(
        self, structure: Structure, y: Floats, counts: Floats | None, sigma: float | None
    ) -> None:
        self.structure, self.counts, self.sigma = structure, counts, sigma
        t, w = structure.columns.t, structure.w
        ones = np.ones((len(w), 1))
        repeats = ones if counts is None else counts[structure.leading.codes]
        self.rows = w @ repeats
        # Residuals stand in for the response, whose own level could swamp its variation.
        y = y - structure.offset[:, None]
        self.origin = np.linalg.solve(structure.columns.gram(w[None])[0], (t * w) @ y)
        residual = y - t.T @ self.origin

        variances, vectors = np.linalg.eigh(structure.own_gram(ones)[..., 0].transpose(2, 0, 1))
        spanned = variances > _RANK * variances[:, -1:]
        lengths = np.sqrt(np.where(spanned, variances, 0))
        self.factor = (lengths[..., None] * vectors.mT).transpose(1, 2, 0)
        rotation = vectors.mT / np.where(spanned, lengths, np.inf)[..., None]
        x = np.einsum("gab,bdgm->adgm", rotation, structure.cross_gram(ones))
        own = np.einsum("gab,bgm->agm", rotation, structure.column_sums(residual))
        between = np.concatenate([np.repeat(x, own.shape[-1], axis=-1), own[:, None]], axis=1)
        self.between = between if counts is None else between * np.sqrt(counts)

        size, members = structure.size, self.between.shape[-1]
        total = np.empty((size + 1, size + 1, members))
        total[:size, :size] = structure.gram(repeats)
        total[size, :size] = total[:size, size] = structure.totals(residual * repeats)
        total[size, size] = w @ (residual**2 * repeats)
        self.within = total - _gram(self.between)
        self._total = total

    @cached_property
    def fits_exactly(self) -> Mask:
        """By member: whether the effects and the coefficients together leave no residual."""
        lengths = np.sqrt(stacks.diagonal(self._total)) + 1e-300
        gram = self.within / lengths / lengths[:, None]
        stacks.diagonal(gram)[:-1] += _EXACT
        return ~(stacks.cholesky(gram)[-1, -1] ** 2 > 100 * _EXACT)

    @property
    def freedom(self) -> Floats:
        """Rows less coefficients."""
        return self.rows - self.structure.columns.p

    def conditional(self, cases: Cases, ridge: Ridge, first: int = 0) -> Conditional:
        """Of the dense vector from its `first` entry on.

        If `cases` holds no sigma and none is known, it is integrated out, flat in its log. The
        vector is then Student's, on `freedom` degrees, and `root` is for its scale.
        """

        def work(some: slice) -> Conditional:
            return self._conditional(cases.take(some), ridge).onwards(first)

        return Conditional(*in_blocks(work, cases, self.cost))

    def log_mass(self, cases: Cases, ridge: Ridge) -> Floats:
        """That part of `conditional` alone. With no ridge, it is the restricted likelihood."""
        return in_blocks(
            lambda some: self._integrated(cases.take(some), ridge)[:1], cases, self.cost
        )[0]

    def log(self, cases: Cases, beta: Floats) -> Floats:
        """With only the effects integrated out, up to a constant."""
        r = self.structure.effects

        def block(some: slice) -> list[Floats]:
            own = cases.take(some)
            root, volume = self._root(own, None)
            move = beta[:, some] - of_members(self.origin, own.members)
            misfit = np.einsum("ijm,im->jm", root[r:-1, r:-1], move) - root[-1, r:-1]
            squares, log_sigma = (misfit**2).sum(axis=0) + root[-1, -1] ** 2, self._log_sigma(own)
            volume += stacks.log_determinant(root[:r, :r])
            rows = of_members(self.rows, own.members)
            return [-volume - rows * log_sigma - squares * np.exp(-2 * log_sigma) / 2]

        return in_blocks(block, cases, self.cost)[0]

    @cached_property
    def cost(self) -> int:
        """Roughly the numbers that one case works on."""
        return self.between[..., 0].size + self.within[..., 0].size

    def _log_sigma(self, cases: Cases) -> Floats:
        return cases.s[0] if self.sigma is None else np.full(len(cases.members), np.log(self.sigma))

    def _conditional(self, cases: Cases, ridge: Ridge) -> Conditional:
        log_mass, root, log_sigma = self._integrated(cases, ridge)
        mode = stacks.backward(root[:-1, :-1], root[-1, :-1])
        mode[self.structure.effects :] += of_members(self.origin, cases.members)
        s = log_sigma[None] if self.sigma is None else cases.s
        return Conditional(log_mass, mode, root[:-1, :-1] * np.exp(-log_sigma), s)

    def _integrated(self, cases: Cases, ridge: Ridge) -> tuple[Floats, Floats, Floats]:
        root, volume = self._root(cases, ridge)
        squares, freedom = root[-1, -1] ** 2, of_members(self.freedom, cases.members)
        unknown = self.sigma is None and not len(cases.s)
        log_sigma = np.log(squares / freedom) / 2 if unknown else self._log_sigma(cases)
        volume += stacks.log_determinant(root[:-1, :-1])
        misfit = 0 if unknown else squares * np.exp(-2 * log_sigma) / 2
        return -volume - freedom * log_sigma - misfit, root, log_sigma

    def _root(self, cases: Cases, ridge: Ridge | None) -> tuple[Floats, Floats]:
        """The Cholesky factor for the dense vector and y, and the leading groups' log volume."""
        structure, members = self.structure, cases.members
        root, span = structure.grouped.root(cases.entries), structure.leading.span
        spread = self.factor.transpose(0, 2, 1)[:, None] @ root[span, span].swapaxes(0, 1)
        inner = np.einsum("acgm,bcgm->abgm", spread, spread)
        stacks.diagonal(inner)[...] += 1
        inner = stacks.cholesky(inner)
        volumes = np.log(stacks.diagonal(inner).prod(axis=0))
        if self.counts is not None:
            volumes *= of_members(self.counts, members)
        between = _gram(stacks.forward(inner, of_members(self.between, members)))
        gram = structure.standardised(root, of_members(self.within, members) + between)
        if ridge and len(ridge.rows):
            r = structure.effects
            gap = -ridge.misfit(of_members(self.origin, members))
            variance = np.exp(2 * self._log_sigma(cases))
            gram[r:-1, r:-1] += (ridge.rows.T @ ridge.rows)[..., None] * variance
            gram[-1, r:-1] += ridge.rows.T @ gap * variance
            gram[-1, -1] += (gap**2).sum(axis=0) * variance
        return stacks.cholesky(gram), volumes.sum(axis=0)


def _gram(between: Floats) -> Floats:
    """Of (column, dense, group, case) rows."""
    return sum((stacks.gram(each) for each in between[1:]), stacks.gram(between[0]))
