"""Fits at every size of one smooth, from a single factorisation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.gaussian import cholesky
from bayeslin.inference.newton import maximise
from bayeslin.models.regression.guesses import first_guess, regress
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.ties import PER_TERM, SUSPECT, Ties

JITTER = 1e-11
"""Added to a Gram matrix's diagonal, so that a dependent column has a tiny pivot, not none."""
_REPEATED = 0.5
"""A column with less than this share of its residual variance within ties is repeated in them,
unless it varies in most. Then the ties may confound it, and their terms must be fitted."""
_BARELY = 0.02
"""With less than this share it is repeated all the same: those terms would leave nothing of it."""


@dataclass(frozen=True, eq=False)
class Working:
    """The model linearised at a pilot fit: weighted least squares of predictor plus residual."""

    index: Ints
    coefficients: Floats
    residual: Floats
    w: Floats
    rows: Floats
    """How many observations each member has."""
    pearson: Floats
    """Each row's squared standardised residual, over the member's average."""
    frequency: Floats

    def by_copy(self, residual: Floats) -> tuple[Floats, Floats, Floats]:
        """The score and weight of one copy of each row, and the number of copies."""
        weight = self.w / np.where(self.frequency > 0, self.frequency, 1)
        return residual * weight, weight, self.frequency


@dataclass(frozen=True, eq=False)
class Nested:
    """The last axis runs over sizes 0, 1, 2, ...; a leading axis of one is shared by the batch."""

    estimates: Floats
    """(batch, targets, sizes)."""
    variances: Floats
    """(batch, targets, sizes), per unit of `dispersion`."""
    effects: Floats
    """(batch, sizes - 1): the response's component along each added term."""
    unevenness: Floats
    """(batch, sizes - 1): the residual variance where each term is large, over its average."""
    inflation: Floats
    """(batch, targets): how far unequal weights, or repeated rows, raise the chance variance of a
    target column's components along the terms, above its residual variance. At least 1."""
    dispersion: Floats
    """(batch,): the residual variance at the largest size."""
    freedom: Floats
    shared: Floats
    """(batch,): how far what rows with one z share raises the chance variance of `effects`."""


def held_sizes(spec: Specification) -> list[int]:
    """The sizes at which smooths wait while another is being sized."""
    moderate = int(np.clip(spec.budget // (2 * len(spec.smooths)), 1, 10))
    pairs = zip(spec.smooths, caps(spec), strict=True)
    return [s.size if isinstance(s.size, int) else min(moderate, cap) for s, cap in pairs]


def caps(spec: Specification) -> list[int]:
    """The most terms that a rule may choose. Smooths that vary only between clusters must leave
    most of them spare, or they would swallow a treatment and the noise that judges it."""
    between = spec.matrix.between
    share = max(spec.n_clusters // (PER_TERM * max(sum(between), 1)), 1)
    pairs = zip(spec.smooths, between, strict=True)
    return [min(smooth.cap, share) if whole else smooth.cap for smooth, whole in pairs]


def index_of(spec: Specification, sizes: list[int] | tuple[int, ...]) -> Ints:
    """The linear columns, then the leading columns of each smooth."""
    terms = (smooth.columns(size) for smooth, size in zip(spec.smooths, sizes, strict=True))
    return np.concatenate([np.arange(spec.matrix.n_linear), *terms])


def linearise(spec: Specification, sample: Sample, sizes: list[int]) -> Working:
    space = spec.space(index_of(spec, sizes))
    density = spec.likelihood(space, sample)
    if spec.family.least_squares:
        theta, w = regress(density, density.y, density.w), density.w
        residual = density.y - density.predictor(theta)
    else:
        if spec.family.can_separate:  # a ridge keeps the pilot finite under separation
            ridge = density.penalty.ridge + 0.01 * (np.arange(space.size) < space.columns.p)
            density = replace(density, penalty=replace(density.penalty, ridge=ridge))
        theta = maximise(density, first_guess(density, sample.size), tolerance=1e-2).point
        eta, s = density.predictor(theta), density.scales(theta)
        fisher = density.family.expected_information(eta, s)
        residual = density.rows(theta).score[0] / (fisher + 1e-300)
        w = density.w if spec.family.flat_information else density.w * fisher
    rows, squares = sample.frequency.sum(axis=1), w * residual**2
    average = squares.sum(axis=1) / rows + 1e-300
    pearson = squares / (np.maximum(sample.frequency, 1) * average[:, None])
    coefficients = theta[:, : space.columns.p]
    return Working(space.index, coefficients, residual, w, rows, pearson, sample.frequency)


def nested_fits(
    spec: Specification, working: Working, sizes: list[int], which: int, top: int
) -> Nested:
    """With smooth `which` growing to `top` terms, and the others at `sizes`."""
    smooth = spec.smooths[which]
    space = spec.space(index_of(spec, [*sizes[:which], top, *sizes[which + 1 :]]))
    last = np.isin(space.index, smooth.columns(top))
    order = np.argsort(last, kind="stable")
    first = len(order) - top
    gram = space.columns.gram(working.w)[:, order][:, :, order]
    diagonal = np.arange(len(order))
    gram[:, diagonal, diagonal] += JITTER * working.w.sum(axis=1, keepdims=True)
    root = cholesky(gram)
    whiten = np.array([dtrtri(each.T)[0].T for each in root])

    weighted = working.residual * working.w
    explained = np.matvec(whiten, (weighted @ space.columns.t.T)[:, order])
    pilot = np.zeros((len(explained), len(order)))
    pilot[:, np.searchsorted(space.index, working.index)] = working.coefficients
    effects = explained + np.vecmat(pilot[:, order], root)
    freedom = np.maximum(working.rows - len(order), 1)
    remainder = np.vecdot(weighted, working.residual) - np.vecdot(explained, explained)

    loadings = space.project(spec.targets.weights)[:, order] @ whiten.mT
    reach = space.columns.t[last].T ** 2
    inflation: Floats = np.ones((1, loadings.shape[1]))
    shared: Floats = np.ones(1)
    dispersion = np.maximum(remainder / freedom, 1e-24 * np.vecdot(effects, effects) + 1e-200)
    tied = [each for each in Ties.all(spec, space.index) if smooth.variable in each.variables]
    if tied or not spec.family.flat_information:
        columns = space.columns.t[order]
        leverage = _leverage(working, columns, whiten[:, first:])
        if not spec.family.flat_information:
            inflation = _inflation(working, loadings @ whiten @ columns, leverage)
    for ties in tied:
        others = ties.terms - top
        terms = np.maximum(ties.judged_at(working.w), others + 1)
        used = first + terms - others
        kept, spare = np.arange(len(order)) < used[:, None], working.rows - used
        residual = working.residual - np.vecmat(explained - effects * ~kept, whiten) @ columns
        noise, _ = ties.noise(residual[:, None], working.w, spare, terms, leverage)
        if noise.any():  # uneven noise can raise a mean square too
            found = replace(ties, terms=terms).evidence(*working.by_copy(residual))
            shared = np.maximum(shared, np.where(found > SUSPECT, noise[:, 0] / dispersion, 1))
        # A target that varies within ties gains from any term that absorbs what they share.
        own = loadings * kept[:, None]
        own /= np.vecdot(own, own)[..., None] + 1e-300
        noise, within = ties.noise(own @ whiten @ columns, working.w, spare, terms, leverage)
        excess = noise * np.vecdot(loadings, loadings) * freedom[:, None]
        written = spec.targets.weights[:, : spec.matrix.n_linear] @ spec.design.x.T
        repeated = within < np.where(ties.mostly_repeat(written), _REPEATED, _BARELY)
        inflation = np.maximum(inflation, np.where(repeated, excess, 1))
    zero = ((0, 0), (0, 0), (1, 0))
    return Nested(
        estimates=np.pad(loadings * effects[:, None], zero).cumsum(axis=-1)[..., first:],
        variances=np.pad(loadings**2, zero).cumsum(axis=-1)[..., first:],
        effects=effects[:, first:],
        unevenness=(working.w * working.pearson) @ reach / (working.w @ reach + 1e-300),
        inflation=inflation,
        dispersion=dispersion,
        freedom=freedom,
        shared=shared,
    )


def _leverage(working: Working, columns: Floats, whiten: Floats) -> Floats:
    """Each row's share of the leverage on the terms that these rows of `whiten` make."""
    single = columns.astype(np.float32)
    # A member at a time, because all of them would take batch x terms x rows of memory.
    terms = (
        rows @ single
        for rows in (whiten * np.sqrt(working.w.sum(axis=1))[:, None, None]).astype(np.float32)
    )
    leverage = working.w * [np.einsum("jn,jn->n", each, each) for each in terms]
    return leverage / (leverage.sum(axis=1, keepdims=True) + 1e-300)


def _inflation(working: Working, residual: Floats, leverage: Floats) -> Floats:
    """Each target column's weighted squared residual, averaged by leverage, over its plain average.

    The weights are the response's precisions, not that column's. Where they vary at a given z, as
    a Poisson mean does with the target, heavy rows have both more leverage and larger residuals.
    """
    squares = working.w[:, None] * residual**2
    heavy = np.matvec(squares, leverage / np.maximum(working.frequency, 1))
    return np.maximum(heavy * working.rows[:, None] / (squares.sum(axis=-1) + 1e-300), 1)
