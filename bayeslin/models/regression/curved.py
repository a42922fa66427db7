"""The quick path of a regression whose targets are not all linear."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats, Ints
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.lines import FIRST_PAIRS, LogPairs, by_lines
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression.exact import is_exact, student_form
from bayeslin.models.regression.posterior import Posterior
from bayeslin.targets import Targets

type Quick = Callable[[Targets, Sequence[np.random.Generator], Effort], tuple[Marginals, str]]


def curved_marginals(
    posterior: Posterior,
    targets: Targets,
    rngs: Sequence[np.random.Generator],
    effort: Effort,
    of_linear: Quick,
) -> Marginals:
    """Linear targets keep their own path. A member is NaN unless all its targets are found.

    Correlations that involve a target which is not linear are those of its tangent.
    """
    out, located = Marginals.blank(posterior.size, len(targets)), posterior.space.locate(targets)
    proposal, log_pairs = _student(posterior) if is_exact(posterior) else _general(posterior)
    linear = [j for j, each in enumerate(targets.members) if each.linear]
    parts = [(linear, of_linear(targets.take(linear), rngs, effort)[0])] if linear else []
    streams = [rngs[member] for member in posterior.owner]
    # An unknown scale gives uneven weights, which a few lines would underrate.
    first = FIRST_PAIRS * (4 if posterior.space.n_free and not is_exact(posterior) else 1)
    for j in (j for j in range(len(targets)) if j not in linear):
        target = located.take([j])
        found = by_lines(log_pairs, proposal, target, streams, effort, posterior.cost, first)
        parts.append(([j], _by_member(posterior, *found)))
    for which, part in parts:
        for name in ("mean", "sd", "table", "error"):
            getattr(out, name)[:, which] = getattr(part, name)
    out.covariance[:] = out.sd[:, :, None] * out.sd[:, None]
    if len(targets) > 1:
        out.covariance[:] *= _correlations(posterior, proposal, located)
    out.mean[np.isnan(out.mean).any(axis=1)] = np.nan
    return out


def _general(posterior: Posterior) -> tuple[Gaussian, LogPairs]:
    proposal = posterior.variational.gaussian
    mean, root = proposal.mean, proposal.root

    def log_pairs(rows: Ints, z: Floats) -> Floats:
        steps = z @ root[rows].mT
        return posterior.density.log_pairs(rows, mean[rows], steps, posterior.float32[rows])

    return proposal, log_pairs


def _student(posterior: Posterior) -> tuple[Gaussian, LogPairs]:
    """The coefficients' closed form. No target reads the noise level, so any density serves it."""
    (df, stretch), laplace = student_form(posterior), posterior.laplace
    p, several = posterior.space.columns.p, len(posterior.owner) > posterior.size

    def log_pairs(rows: Ints, z: Floats) -> Floats:
        own, rest = (np.vecdot(part, part) for part in (z[..., :p], z[..., p:]))
        if np.isfinite(df[0]):
            own = (df[rows, None] + p) * np.log1p(own / df[rows, None])
        peak = posterior.density.take(rows).log(laplace.mean[rows])[:, None] if several else 0
        return np.stack([peak - (own + rest) / 2] * 2, axis=1)

    return Gaussian(laplace.mean, laplace.covariance * stretch[:, None, None]), log_pairs


def _by_member(posterior: Posterior, pieces: Marginals, log_mass: Floats) -> Marginals:
    """Modes of one density are left to the general path, since a line would cross several."""
    if len(posterior.owner) == posterior.size:
        return pieces
    out = Marginals.blank(posterior.size, 1)
    for member in range(posterior.size):
        own = posterior.rows_of(member)
        if np.isfinite(log_mass[own]).all() and not posterior.shared[own].any():
            out.put(np.array([member]), pieces.take(own).mixed(softmax(log_mass[own])))
    return out


def _correlations(posterior: Posterior, proposal: Gaussian, targets: Targets) -> Floats:
    if len(posterior.owner) > posterior.size:
        members = range(posterior.size)
        proposal = proposal.take(
            np.array([posterior.rows_of(m)[posterior.shares(m).argmax()] for m in members])
        )
    loadings = targets.gradient(proposal.mean) @ proposal.root
    loadings /= np.linalg.norm(loadings, axis=-1, keepdims=True)
    return loadings @ loadings.mT
