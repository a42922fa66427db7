"""NUTS as the independent witness: its health, and its draws against theory."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bayeslin.arrays import Floats
from bayeslin.diagnostics.measured import Measured
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.nuts import Chains

STATISTICS = ("mean", "sd", "2.5%", "97.5%")
DISAGREEMENT = 4.5
"""In MCSEs. A check makes dozens of comparisons, with errors that are themselves estimates."""
_END_ERROR = 1.98
"""Of a Gaussian's 95% endpoint from one independent draw, in interquartile ranges."""
RHAT_LIMIT, ESS_FLOOR = 1.01, 400


@dataclass(frozen=True)
class Health:
    """ArviZ's diagnostics, at their worst over the parameters."""

    chains: int
    draws: int
    rhat: float
    ess_bulk: float
    ess_tail: float
    divergences: int

    @property
    def problems(self) -> list[str]:
        found = {
            f"{self.divergences} divergent transitions": self.divergences > 0,
            f"R-hat is {self.rhat:.3f}, above {RHAT_LIMIT}": self.rhat > RHAT_LIMIT,
            f"only {self.ess:.0f} effective draws": not self.ess >= ESS_FLOOR,
        }
        return [problem for problem, present in found.items() if present]

    @property
    def ess(self) -> float:
        return min(self.ess_bulk, self.ess_tail)

    def __str__(self) -> str:
        return (
            f"{self.chains} chains of {self.draws}, R-hat {self.rhat:.3f}, bulk ESS "
            f"{self.ess_bulk:.0f}, tail ESS {self.ess_tail:.0f}, {self.divergences} divergences"
        )


def health(chains: Chains) -> Health:
    from arviz_stats.base import array_stats

    draws = chains.draws if chains.sampled is None else chains.sampled
    diverging = chains.stats["diverging"]
    axes = {"chain_axis": 0, "draw_axis": 1}
    return Health(
        chains=draws.shape[0],
        draws=draws.shape[1],
        rhat=float(np.max(array_stats.rhat(draws, **axes))),
        ess_bulk=float(np.min(array_stats.ess(draws, method="bulk", **axes))),
        ess_tail=float(np.min(array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes))),
        divergences=int(diverging.sum()),
    )


def chain_statistics(draws: Floats) -> tuple[Floats, Floats]:
    """STATISTICS of one target's (chain, draw) draws, and ArviZ's MCSE of each."""
    from arviz_stats.base import array_stats

    errors = [array_stats.mcse(draws, method=method) for method in ("mean", "sd")]
    errors += [array_stats.mcse(draws, method="quantile", prob=p) for p in (0.025, 0.975)]
    values = [draws.mean(), draws.std(ddof=1), *np.quantile(draws, [0.025, 0.975])]
    # A quantile's error is itself noisy, and where it comes out low a sound chain would disagree.
    spread = np.ptp(np.quantile(draws, [0.25, 0.75]))
    least = np.array([0, 0, _END_ERROR, _END_ERROR]) * spread / np.sqrt(draws.size)
    return np.array(values), np.maximum(np.array(errors, dtype=float), least)


def gaussian_statistics(centre: float, se: float) -> Floats:
    return np.array([centre, se, centre + se * ndtri(0.025), centre + se * ndtri(0.975)])


class Floor(Measured):
    """A distance that the true one is no smaller than, up to Monte Carlo error."""

    def __str__(self) -> str:
        return f"at least {super().__str__()}"


def binned_distance(draws: Floats, centre: float, se: float) -> Floor:
    """The total variation over the Gaussian's deciles: up to noise, a floor on the true one."""
    from arviz_stats.base import array_stats

    cells = np.searchsorted(centre + se * ndtri(np.arange(1, 10) / 10), draws)
    excess = np.bincount(cells.ravel(), minlength=10) / draws.size - 0.1
    error = array_stats.mcse((excess > 0)[cells].astype(float), method="mean")
    noise = np.sqrt(9 / (2 * np.pi * draws.size))  # what exactly Gaussian draws would show
    return Floor(
        float(excess.clip(0).sum()),
        float(np.hypot(np.nan_to_num(error), noise)),
        draws.size,
        "a floor from the NUTS draws, which disagree with the integrated density",
    )


def joint_floor(
    log_density: Callable[[Floats], Floats],
    draws: Floats,
    gaussian: Gaussian,
    rng: np.random.Generator,
) -> Floor:
    """A floor on the total variation over all parameters, from (chain, draw, parameter) draws.

    The ratio of the two densities carries the whole distance, and its ranks need no normalising
    constant. So it is binned by its own deciles under the Gaussian.
    """

    def log_ratio(points: Floats) -> Floats:
        ratio = np.maximum(log_density(points) - gaussian.log_density(points), -1e9)
        return ratio + rng.normal(0, 1e-3, len(points))  # ties would crowd one bin

    points = draws.reshape(-1, draws.shape[-1])
    steps = rng.standard_normal((8 * len(points), points.shape[1])) @ gaussian.root.T
    null = np.sort(log_ratio(gaussian.mean + steps))
    ranks = (np.searchsorted(null, log_ratio(points)) + 0.5) / (len(null) + 1)
    return binned_distance(ndtri(ranks).reshape(draws.shape[:2]), 0, 1)
