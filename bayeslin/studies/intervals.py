"""Fitting a batch of data sets, and the intervals that each one yields."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtr, ndtri, stdtr, stdtrit

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.diagnostics.mcmc import health
from bayeslin.inference.effort import FIT, REPLICATE
from bayeslin.inference.importance import by_weights
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression.engines import Answer, answer
from bayeslin.models.regression.estimate import Errors
from bayeslin.models.regression.posterior import Posterior, posteriors
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sizes import choose_sizes
from bayeslin.models.regression.solution import estimates
from bayeslin.models.regression.specification import Specification


@dataclass(frozen=True, eq=False)
class Interval:
    """One kind of interval, for each member and target; NaN where it could not be formed."""

    estimate: Floats
    scale: Floats
    lower: Floats
    upper: Floats
    score: Floats
    """The true value's normal score: the interval at level L covers if |score| <= z_L."""


@dataclass(frozen=True, eq=False)
class Fits:
    """What a study keeps of a batch's fits."""

    errors: Errors
    marginals: Marginals
    engine: np.ndarray
    note: np.ndarray
    """Why a member has no posterior, or that it took the fallback prior."""
    details: dict[str, Floats] = field(default_factory=dict)
    """Further figures, one per member."""

    def record(self, name: str, members: Ints | int, values: ArrayLike) -> None:
        self.details.setdefault(name, np.full(len(self.engine), np.nan))[members] = values

    def keep(self, members: Ints, found: Answer, fallback: bool) -> None:
        self.marginals.put(members, found.marginals)
        self.engine[members] = found.engine
        if fallback:
            self.note[members] = "separated: fitted with the fallback prior"
        for member, chains in found.chains.items():
            state = health(chains)
            for name in ("rhat", "ess", "divergences"):
                self.record(name, members[member], getattr(state, name))


@numerical
def fit_batch(
    spec: Specification,
    sample: Sample,
    rngs: Sequence[np.random.Generator],
    method: str | None,
    question: tuple[Floats, float] | None = None,
) -> Fits:
    """The whole procedure, choice of size and prior included. With no `method`, the MLE alone.

    `question` holds the true values and the level by which the intervals will be judged.
    """
    # Freeing one large block teaches glibc to keep its heap. Otherwise it hands every temporary
    # back to the system, and a tenth of the time goes on page faults.
    np.empty(30_000_000, np.uint8)
    shape = (sample.size, len(spec.targets))
    fits = Fits(
        Errors(*np.full((4, *shape), np.nan)),
        Marginals.blank(*shape),
        np.full(sample.size, "none", dtype=object),
        np.full(sample.size, "", dtype=object),
    )
    sizing = choose_sizes(spec, sample)
    if spec.smooths:
        fits.record("sieve_size", sample.members, sizing.sizes.sum(axis=1))
    for members, layout, estimate in estimates(spec, sample, sizing, REPLICATE):
        fits.record("dispersion", members, estimate.dispersion())
        errors = estimate.errors(spec.targets.matrix)
        for mine, theirs in zip(vars(fits.errors).values(), vars(errors).values(), strict=True):
            mine[members] = theirs
        for some, posterior in posteriors(estimate, layout) if method else ():
            if isinstance(posterior, str):
                fits.note[members[some]] = posterior
            elif len(layout.lost) < len(spec.targets):
                streams = [rngs[member] for member in members[some]]
                found = _answer(spec, posterior, layout.lost, streams, str(method), question)
                fits.keep(members[some], found, posterior.fallback)
        if layout.lost:
            lost = np.ix_(members, layout.lost)
            fits.note[members] = "these rows do not identify every target"
            for part in (*vars(fits.errors).values(), *vars(fits.marginals).values()):
                part[lost] = np.nan
    return fits


def _answer(
    spec: Specification,
    posterior: Posterior,
    lost: tuple[int, ...],
    rngs: Sequence[np.random.Generator],
    method: str,
    question: tuple[Floats, float] | None,
) -> Answer:
    targets = spec.targets.matrix.copy()
    targets[list(lost)] = np.delete(targets, lost, axis=0)[0]  # a stand-in, blanked afterwards
    found = answer(spec, posterior, targets, rngs, method, REPLICATE)
    if question and not lost and posterior.space.size <= 4 and _is_table(spec):
        _settle_close_calls(posterior, posterior.space.project(targets), rngs, found, *question)
    return found


def _is_table(spec: Specification) -> bool:
    """Whether the data are a table of counts: a discrete response at a few distinct rows."""
    rows = spec.design.x[:: 1 + len(spec.design.x) // 64]
    return not (spec.family.free or spec.smooths) and len(np.unique(rows, axis=0)) <= 8


def _settle_close_calls(
    posterior: Posterior,
    functionals: Floats,
    rngs: Sequence[np.random.Generator],
    found: Answer,
    truth: Floats,
    level: float,
) -> None:
    """Draw more where an endpoint is within its own error of the truth.

    Over continuous data such errors cancel. A small table has few outcomes, and one whose
    endpoint falls just short of the truth would be miscounted every time that it came up.
    """
    for tolerance in (0.012, 0.005):
        marginals = found.marginals
        gap = np.abs(np.abs(credible(marginals, level, truth).score) - ndtri((1 + level) / 2))
        close = ((gap < 3 * marginals.error) & (marginals.error > tolerance)).any(axis=1)
        for member in np.flatnonzero(close & (found.engine == "importance")).tolist():
            pieces, shares = posterior.pieces(member), posterior.shares(member)
            effort = replace(FIT, tolerance=tolerance)
            if finer := by_weights(pieces, shares, functionals, rngs[member], effort):
                marginals.put(np.array([member]), finer)


def credible(marginals: Marginals, level: float, truth: Floats) -> Interval:
    score = marginals.score_of(np.broadcast_to(truth, marginals.mean.shape))
    return Interval(marginals.mean, marginals.sd, *marginals.interval(level), score)


def symmetric(
    centre: Floats, se: Floats, level: float, truth: Floats, df: int | None = None
) -> Interval:
    """The centre plus or minus a normal quantile, or Student's if `df` is given, times `se`."""
    half = se * (ndtri((1 + level) / 2) if df is None else stdtrit(df, (1 + level) / 2))
    with np.errstate(all="ignore"):
        ratio = (truth - centre) / se
    score = ratio if df is None else ndtri(stdtr(df, ratio))
    return Interval(centre, se, centre - half, centre + half, score)


def intervals(
    spec: Specification, errors: Errors, marginals: Marginals, level: float, truth: Floats
) -> dict[str, Interval]:
    """Every kind that suits the model. With a linear link there is no bias to remove."""
    df = spec.n_clusters - 1 if spec.n_clusters else None
    out = {
        "credible": credible(marginals, level, truth),
        "wald": symmetric(errors.estimate, errors.se, level, truth),
        "robust": symmetric(errors.estimate, errors.robust_se, level, truth, df),
    }
    if not spec.family.location:
        out["debiased"] = symmetric(errors.estimate - errors.bias, errors.se, level, truth)
    return out


@numerical
def ellipsoid_level(marginals: Marginals, truth: Floats, kept: Mask) -> Floats:
    """The smallest level at which the credible ellipsoid holds the truth (Panov's Corollary 9).

    The ellipsoid comes from the posterior mean and covariance of the `kept` targets.
    """
    gap = ((truth - marginals.mean) / marginals.sd)[:, kept]
    sd = marginals.sd[:, kept]
    correlation = marginals.covariance[:, kept][:, :, kept] / (sd[:, :, None] * sd[:, None])
    known = np.isfinite(correlation).all(axis=(1, 2))
    out = np.full(len(gap), np.nan)
    solved = np.linalg.solve(correlation[known], gap[known, :, None])[..., 0]
    out[known] = chdtr(kept.sum(), np.abs(np.vecdot(gap[known], solved)))
    return out
