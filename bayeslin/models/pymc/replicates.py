"""A coverage study of a PyMC model: simulate from it at true values, and fit it again."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import numerical
from bayeslin.diagnostics.mcmc import Health, health
from bayeslin.inference.effort import REPLICATE
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.importance import by_weights
from bayeslin.inference.marginals import Marginals
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.engines import about, balanced, pieces_of, sample, weighty
from bayeslin.models.pymc.intervals import intervals
from bayeslin.models.pymc.modes import Search
from bayeslin.models.pymc.targets import Targets
from bayeslin.models.pymc.truths import ModelTruth
from bayeslin.models.regression.engines import chain_marginals
from bayeslin.studies.replicates import ENGINES, stream, tidy

_STARTS = 5
"""Besides the truth and its mirror image. A fit that knew the truth would miss other modes."""


@dataclass(frozen=True, eq=False)
class Refit:
    """One data set's posterior of `functionals @ theta`; NaN where there is none."""

    marginals: Marginals
    laplace: Gaussian
    engine: str
    note: str = ""
    health: Health | None = None


@dataclass(frozen=True, eq=False)
class PymcJob:
    """Maps a range of replicate numbers to their rows. It depends on nothing else."""

    truth: ModelTruth
    targets: Targets
    seed: int
    level: float
    method: str

    @property
    def batch_size(self) -> int:
        return 4 if self.method == "nuts" else 20

    def fingerprint(self) -> str:
        """Of what the model does, since its graph does not pickle the same way twice."""
        functions = self.truth.functions
        data = self.truth.sample(stream(self.seed, 0, 0))
        points = np.vstack([self.truth.theta, functions.graph.starts])
        arrays = [
            *data,
            points,
            Density(functions, data).log(points),
            self.targets.functionals,
            self.targets.offsets,
        ]
        settings = (self.truth.name, self.targets.names, self.seed, self.level, self.method)
        return hashlib.sha256(
            b"".join([repr(settings).encode(), *(each.tobytes() for each in arrays)])
        ).hexdigest()

    @numerical
    def __call__(self, replicates: range) -> pd.DataFrame:
        fits = [self._refit(stream(self.seed, 0, replicate)) for replicate in replicates]
        functions, targets = self.truth.functions, self.targets
        truth = targets.functionals @ self.truth.theta
        marginals, laplace = Marginals.blank(len(fits), len(truth)), []
        for member, fit in enumerate(fits):
            marginals.put(np.array([member]), fit.marginals)
            laplace.append([fit.laplace.mean, np.sqrt(np.diag(fit.laplace.covariance))])
        centre, se = np.swapaxes(laplace, 0, 1)
        kinds = intervals(functions, targets, marginals, centre, se, self.level, truth)
        details: dict[str, Any] = {
            "engine": pd.Categorical([fit.engine for fit in fits], ENGINES),
            "endpoint_mcse": marginals.error * kinds["credible"].scale,
            "note": pd.Categorical([fit.note for fit in fits]),
        }
        if any(fit.health for fit in fits):
            for name in ("rhat", "ess", "divergences"):
                details[name] = np.array([getattr(fit.health, name, np.nan) for fit in fits], float)
        true_values = targets.in_units(functions, truth[None, :, None])[0, :, 0]
        return tidy(replicates, targets.names, true_values, kinds, details)

    def _refit(self, rng: np.random.Generator) -> Refit:
        truth, functionals = self.truth, self.targets.functionals
        density = Density(truth.functions, truth.sample(rng))
        search, q = Search(density), len(functionals)
        starts = density.graph.starts
        # The truth is a good start, but not the first: it must not break a tie between modes.
        search.climb([*starts[:2], truth.theta])
        if search.modes or not search.failure.improper:
            search.climb([-truth.theta, *starts[2:_STARTS]])
        laplace = Gaussian(np.full(q, np.nan), np.full((q, q), np.nan))
        if modes := search.modes and weighty(search.modes):
            laplace = modes[0].gaussian.project(functionals)
            if self.method == "fast" and (
                found := by_weights(*pieces_of(density, modes), functionals, rng, REPLICATE)
            ):
                return Refit(found, laplace, "importance")
        elif search.failure.improper or search.failure.kind == "infeasible":
            return Refit(Marginals.blank(1, q), laplace, "none", "no proper posterior")
        homes = [mode.gaussian for mode in modes] or [about(truth.theta)]
        chains = sample(density, homes, rng, REPLICATE)
        draws = balanced(density, modes, chains.draws, rng)
        return Refit(
            chain_marginals(draws @ functionals.T),
            laplace,
            "nuts",
            "" if modes else "no mode, so no Wald interval",
            health(chains),
        )
