"""Gaussian noise under a learnt prior, integrated with no random numbers.

Given the noise variance v and a point of the prior's grid, the posterior is Gaussian. Take the
flat columns out, scale the others by their prior sds, and turn to the eigenvectors of their Gram
matrix: a coordinate with eigenvalue l and response c then has mean c / (v + l) and variance
v / (v + l). Priors that differ by a factor share those eigenvectors, and v takes a few nodes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from bayeslin.arrays import Floats
from bayeslin.inference.marginals import SCORES, Marginals
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.learnt import learnt_sds
from bayeslin.models.regression.sample import take
from bayeslin.models.regression.sizes import Layout
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification
from bayeslin.targets import Targets

_NODES, _WEIGHTS = np.polynomial.hermite_e.hermegauss(9)
_STEPS = 5
"""Towards the mode of the noise, about which the nodes lie."""
_FEWEST_ROWS = 12
"""Beyond the linear columns. With fewer, the nodes would not reach the noise's long tail."""
_UNSEEN = 1e-8
"""A component with a smaller share cannot move a table's last quantile."""
_ENTRIES = 2**15
"""Members are taken a few at a time, so that their temporaries stay in cache."""


def is_spectral(spec: Specification) -> bool:
    family, prior = spec.family, spec.prior
    gaussian = family.least_squares and family.plain and bool(family.free)
    flat = not (prior.coefficients or prior.parameters or prior.jeffreys)
    rows = spec.sample.w.sum() - spec.matrix.n_linear >= _FEWEST_ROWS
    return gaussian and flat and bool(rows) and any(smooth.learnt for smooth in spec.smooths)


@dataclass(frozen=True, eq=False)
class _Spectrum:
    """Each array runs over members first."""

    values: Floats
    """(members, grid, terms): the eigenvalues."""
    response: Floats
    loadings: Floats
    """(members, grid, targets, terms)."""
    centre: Floats
    """The targets in the fit of the flat columns alone."""
    covariance: Floats
    """Theirs in that fit, per unit of v."""
    squares: Floats
    """(members, 1, 1): its residual sum of squares."""
    freedom: Floats

    @classmethod
    def of(cls, density: Density, sd: Floats, functionals: Floats) -> Self:
        columns, w, (count, grid, _) = density.columns, density.w, sd.shape
        flat, gram = np.isinf(sd[0, 0]), columns.normal(w).gram
        inverse, cross = np.linalg.inv(gram[:, flat][:, :, flat]), gram[:, flat][:, :, ~flat]
        y = density.y if density.offset is None else density.y - density.offset
        theta = np.matvec(inverse, (y * w) @ columns.t[flat].T)
        residual, taken = y - theta @ columns.t[flat], inverse @ cross
        gram = gram[:, ~flat][:, :, ~flat] - cross.mT @ taken
        pull = (residual * w) @ columns.t[~flat].T
        own = functionals[:, flat]
        rest = functionals[:, ~flat] - own @ taken

        sd = sd[..., ~flat].reshape(count * grid, -1)
        scale = sd.max(axis=1, keepdims=True, initial=0)
        shapes = sd / np.where(scale > 0, scale, 1)
        alike: dict[bytes, list[int]] = {}
        for row, shape in enumerate(shapes.astype(np.float32)):
            alike.setdefault(shape.tobytes(), []).append(row)
        values, response = np.zeros((2, *sd.shape))
        loadings = np.zeros((len(sd), len(functionals), sd.shape[1]))
        for rows in map(np.array, alike.values()):
            used = np.flatnonzero(shape := shapes[rows[0]])
            shape, k, owner = shape[used], len(used), rows // grid
            distinct, which = np.unique(owner % len(gram), return_inverse=True)
            block = gram[np.ix_(distinct, used, used)] * np.outer(shape, shape)
            found, vectors = np.linalg.eigh(block)
            vectors *= shape[:, None]
            values[rows, :k] = np.maximum(found, 0)[which] * scale[rows] ** 2
            response[rows, :k] = np.vecmat(pull[owner][:, used], take(vectors, which)) * scale[rows]
            turned = rest[distinct][..., used] @ vectors
            loadings[rows, :, :k] = turned[which] * scale[rows, None]
        by_member = (
            theta @ own.T,
            own @ inverse @ own.T,
            np.vecdot(residual * w, residual)[:, None, None],
            w.sum(axis=1)[:, None, None] - flat.sum(),
        )
        return cls(
            *(each.reshape(count, grid, *each.shape[1:]) for each in (values, response, loadings)),
            *(np.broadcast_to(each, (count, *each.shape[1:])) for each in by_member),
        )

    def take(self, members: slice) -> Self:
        return type(self)(*(part[members] for part in vars(self).values()))

    def _nodes(self, v: Floats) -> tuple[Floats, Floats]:
        """Values of v, as (members, grid, nodes), and their log weights. `v` is a guess."""
        values, squares = self.values, self.response**2
        for _ in range(_STEPS):  # MacKay's iteration
            kept = v / (v + values)
            explained = np.vecdot(squares, kept * (1 + kept))[..., None] / v
            left = np.maximum(self.squares - explained, 1e-14 * self.squares)
            v = left / (self.freedom - (1 - kept).sum(axis=-1, keepdims=True))
        sd = (2 * (self.freedom - (1 - kept**2).sum(axis=-1, keepdims=True))) ** -0.5
        # This bend takes out the skewness of the logarithm of a chi-squared variable.
        bend = 2 * sd * _NODES / 3
        return v * np.exp(3 * np.expm1(bend)), np.log(sd * _WEIGHTS) + bend + _NODES**2 / 2

    def marginals(self, start: Floats) -> Marginals:
        v, log = self._nodes(start[:, None, None])
        kept = v[..., None] / (v[..., None] + self.values[:, :, None])
        left = self.squares - np.matvec(kept, self.response**2) / v
        log += (np.log(kept).sum(axis=-1) - self.freedom * np.log(v) - left / v) / 2
        shares = softmax(log, axis=(1, 2))
        means = kept @ (self.loadings * self.response[:, :, None]).mT / v[..., None]
        variances = kept @ (self.loadings**2).mT
        variances += v[..., None] * np.diagonal(self.covariance, axis1=1, axis2=2)[:, None, None]
        averaged = self.loadings * np.vecmat(shares, kept)[:, :, None]
        covariance = (averaged @ self.loadings.mT).sum(axis=1)
        covariance += self.covariance * (shares * v).sum(axis=(1, 2), keepdims=True)

        shares = shares.reshape(len(v), -1)
        means, variances = (each.reshape(*shares.shape, -1) for each in (means, variances))
        mean = np.vecmat(shares, means)
        gaps = means - mean[:, None]
        covariance += (gaps.mT * shares[:, None]) @ gaps
        sd = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
        table = np.empty((*mean.shape, len(SCORES)))
        for i, j in np.ndindex(mean.shape):
            seen = shares[i] > _UNSEEN
            parts = shares[i, seen], gaps[i, seen, j], np.sqrt(variances[i, seen, j])
            table[i, j] = _quantiles(*parts)
        mean += self.centre
        return Marginals(mean, sd, table + mean[..., None], np.zeros_like(sd), covariance)


def spectral_marginals(
    estimate: Estimate, layout: Layout, space: ColumnSpace, targets: Targets
) -> Marginals:
    """For linear targets."""
    sd, noise = learnt_sds(estimate, layout, estimate.sample.members, space)
    functionals, v = space.locate(targets).weights[:, : space.columns.p], noise**2
    spectrum = _Spectrum.of(estimate.spec.likelihood(space, estimate.sample), sd, functionals)
    out = Marginals.blank(len(sd), len(functionals))
    count = max(_ENTRIES // (sd[0].size * len(_NODES)), 1)
    for some in (slice(i, i + count) for i in range(0, len(sd), count)):
        out.put(np.arange(len(sd))[some], spectrum.take(some).marginals(v[some]))
    return out


def _quantiles(shares: Floats, means: Floats, sds: Floats) -> Floats:
    """Of a mixture of Gaussians, whose normal score is nearly straight, and so is interpolated."""
    reach = 1.1 * SCORES[-1] * sds
    points = np.linspace((means - reach).min(), (means + reach).max(), len(SCORES))
    shares = shares / shares.sum()

    def scores(at: Floats) -> Floats:
        return ndtri(np.clip(ndtr((at[:, None] - means) / sds) @ shares, 1e-15, 1 - 1e-15))

    coarse = scores(points)
    near = np.interp(SCORES, coarse, points)
    return np.interp(SCORES, *np.sort(np.hstack([[coarse, points], [scores(near), near]])))
