"""Whether the data that a model simulates are those that its density describes.

If they are, the score at the truth has mean zero and the information as its variance. PyMC does not
promise it: weights and `total_size` change the density and leave the draws alone.
"""

from collections.abc import Callable, Sequence

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.models.pymc.density import Density, Functions
from bayeslin.models.pymc.graph import Data

_FEWEST, _MOST, _WORK = 200, 2000, 1e9
"""Data sets: as many as take about this many nanoseconds, within those limits."""
_STEP = 0.05
"""In standard deviations. Differences over this much see the curvature that corners add up to."""
_CERTAIN = 5.0
"""In Monte Carlo errors: a gap that chance alone gives less than once in a million."""
_BIAS, _SPREAD = 0.1, 0.1
"""The least gaps that count: in the score's mean, in sds, and in its variance, as a share of the
posterior's precision. At these, a 95% interval's coverage moves by 0.001 and by 0.012."""
_EVENTS = 20
"""A variance that rests on fewer data sets than this, as with very rare events, is not judged."""
_ROUNDING = 1e-12
_PULL = 0.25
"""In sds. A potential that moves the posterior less changes coverage by under 0.008."""
_WAY_OUT = "bl.check needs no simulation, and still works."


def refuse_disagreement(
    functions: Functions, theta: Floats, steps: Floats, simulate: Callable[[], Data]
) -> None:
    """Test both identities along each coordinate, by differences of the log likelihood."""
    size, data = len(theta), simulate()
    points = theta + _STEP * np.vstack([np.zeros(size), np.diag(steps), -np.diag(steps)])
    count = np.clip(_WORK // (len(points) * Density(functions, data).cost), _FEWEST, _MOST)
    heights = np.array([Density(functions, simulate()).log(points) for _ in range(int(count))])
    if (impossible := np.isinf(heights[:, 0])).mean() > 0.5:
        raise InputError(
            f"Of the data sets that this model simulates, {impossible.mean():.0%} have no density "
            f"under it, so its simulator does not follow its likelihood. {_WAY_OUT}"
        )
    heights = heights[~impossible]
    precision = np.abs(_differences(heights)[1].mean(axis=0))
    score, information = _differences(heights - functions.log_prior(points))
    # Where the support moves with a parameter the identities do not hold, and these are NaN.
    mean, curvature, centred = score.mean(0), information.mean(0), score - score.mean(0)
    variance, excess, root = score.var(0), centred**2 - information, np.sqrt(len(score))
    biased = np.abs(mean) > np.maximum(
        _CERTAIN * np.sqrt(np.maximum(variance, curvature)) / root, _BIAS * np.sqrt(precision)
    )
    spread = np.abs(excess.mean(0)) > np.maximum(
        _CERTAIN * excess.std(0) / root, _SPREAD * precision
    )
    spread &= (centred**2).sum(0) ** 2 > _EVENTS * (centred**4).sum(0)
    spread &= variance > _ROUNDING * np.abs(curvature)  # or no data set had an event
    names, observed = functions.graph.names, ", ".join(functions.graph.observed)
    opening = f"The values of {observed} that PyMC simulates do not follow this model's likelihood"
    if biased.any():
        j = int(np.argmax(np.where(biased, mean**2 / precision, 0)))
        raise InputError(
            f"{opening}: at the truth, the score of {names([j])} has a mean of "
            f"{mean[j] / np.sqrt(precision[j]):.2g} standard deviations, and not zero. Make the "
            f"distribution's random= draw from its logp=. {_WAY_OUT}"
        )
    if spread.any():
        j = int(np.argmax(np.where(spread, np.abs(variance - curvature) / precision, 0)))
        raise InputError(
            f"{opening}: at the truth, the variance of the score of {names([j])} is "
            f"{variance[j] / curvature[j]:.2g} times the information. Weights and total_size= do "
            "that, as does a random= that differs from its logp=. Give each observation a row of "
            f"its own, or put precision weights into the noise's scale. {_WAY_OUT}"
        )


def _differences(heights: Floats) -> tuple[Floats, Floats]:
    """The slope and minus the curvature, from the middle point, those above it and those below."""
    up, down = np.split(heights[:, 1:] - heights[:, :1], 2, axis=1)
    return (up - down) / (2 * _STEP), -(up + down) / _STEP**2


def refuse_data_in_potentials(functions: Functions, theta: Floats, root: Floats) -> None:
    """A potential may be a prior or a part of the likelihood, and nothing in it says which.

    Data inside one cannot be simulated. So unless its name calls it a prior, it must leave the
    posterior, whose covariance has this `root`, nearly as it is.
    """
    if not (names := functions.graph.unexplained):
        return
    points = theta + _STEP * np.vstack([np.zeros(len(theta)), root.T, -root.T])
    slope, curvature = _differences(functions.log_unexplained(points)[None])
    pull, share = np.linalg.norm(np.nan_to_num(slope, posinf=0, neginf=0)), np.abs(curvature)
    if pull > _PULL or (share[np.isfinite(share)] > _SPREAD).any():
        raise InputError(_about_potentials(names))


def _about_potentials(names: Sequence[str]) -> str:
    return (
        f"The posterior depends on the pm.Potential {', '.join(map(repr, names))}, and data inside "
        "a potential cannot be simulated. If it holds data, such as censored times, write them "
        "with observed=, as pm.Censored does. If it is a prior, put that word in its name, as in "
        f"'{names[0]}_prior'. {_WAY_OUT}"
    )
