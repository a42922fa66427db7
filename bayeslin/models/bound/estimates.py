"""Where the general estimates and posteriors do not serve a `Bound` family."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self, override

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.inference.effort import Effort
from bayeslin.inference.interfaces import Errors, Estimates, Jackknife, Posteriors
from bayeslin.inference.marginals import Marginals
from bayeslin.intervals.expansion import probed
from bayeslin.models.regression.engines import RegressionEstimates, RegressionPosteriors
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.posterior import Posterior
from bayeslin.targets import Targets

_LEAN = 0.25
"""The most that a target's curvature may change, in one standard error of any parameter, for
four moments to serve. An unknown scale gives this much when it rests on 32 events."""
_UNAIDED = 0.35
"""Where rows tell nothing of the skewness, the limit is this share of the usual one."""


def recast[T](record: Any, kind: type[T]) -> T:
    """The same dataclass as an instance of a subclass."""
    return kind(**{each.name: getattr(record, each.name) for each in fields(record) if each.init})


class BoundEstimate(Estimate):
    @classmethod
    def of(cls, estimate: Estimate) -> Self:
        return recast(estimate, cls)

    def integrated(self, posterior: Posterior) -> Posterior:
        """The posterior in the form that the engines should take."""
        return posterior

    @override
    @numerical
    def bias(self, targets: Targets) -> Floats:
        """What Firth's penalty takes away."""
        located = self.space.locate(targets)
        shift = located.value(self.mode.point) - located.value(self.peak.mean)
        return np.where(self.exists(targets), shift, np.nan)

    @override
    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        """Rows that are censored, or in an end category, hide how much their clusters vary."""
        if self.spec.design.clusters is None or self.penalised is None:
            return 1.0
        return self._deletion.pooled(
            self.penalised.at, self._gradients(targets, self.peak.mean), level
        )


class BoundPosteriors(RegressionPosteriors):
    @property
    @override
    def tabular(self) -> bool:
        return False

    @override
    def quick(
        self, targets: Targets, rngs: Sequence[np.random.Generator], effort: Effort
    ) -> tuple[Marginals, str]:
        """Four moments are tried only where the skewness is mild, which the general code judges
        row by row. Here that would miss some, so the rough members are told that none is mild."""
        out, mild = Marginals.blank(len(rngs), len(targets)), self._mild(targets, effort)
        for which, how in ((mild, effort), (~mild, replace(effort, skewness=-np.inf))):
            if len(members := np.flatnonzero(which)):
                whole = self.posterior
                some = whole if which.all() else whole.take(which[whole.owner])
                general = RegressionPosteriors(self.spec, some)
                streams = [rngs[member] for member in members.tolist()]
                out.put(members, general.quick(targets, streams, how)[0])
        return out, "importance"

    def _mild(self, targets: Targets, effort: Effort) -> Mask:
        posterior = self.posterior
        mode, laplace = posterior.mode, posterior.laplace
        gradient = self.locate(targets).gradient(mode.point)
        direction = gradient @ laplace.covariance
        direction /= np.sqrt(np.vecdot(direction, gradient))[..., None]
        pull = probed(posterior.density.score, mode.point, direction, mode.information).pull
        limit = _LEAN if posterior.variational.third.any() else _UNAIDED * effort.skewness
        rough = ~(np.vecdot(pull @ laplace.covariance, pull) < limit**2).all(axis=1)
        return ~np.isin(np.arange(posterior.size), posterior.owner[rough])


@dataclass(frozen=True, eq=False)
class BoundEstimates(RegressionEstimates):
    estimate: BoundEstimate

    @override
    def posteriors(self) -> Sequence[tuple[Ints, RegressionPosteriors | str]]:
        return self._bound_posteriors

    @cached_property
    def _bound_posteriors(self) -> list[tuple[Ints, RegressionPosteriors | str]]:
        return [
            (members, found)
            if isinstance(found, str)
            else (members, BoundPosteriors(found.spec, self.estimate.integrated(found.posterior)))
            for members, found in super().posteriors()
        ]


@dataclass(frozen=True, eq=False)
class Uninformative(Estimates):
    """Replicates whose responses say nothing of any coefficient. A study counts them as misses."""

    size: int
    reason: str

    def _unknown(self, targets: Targets, count: int) -> Floats:
        return np.full((count, self.size, len(targets)), np.nan)

    def errors(self, targets: Targets) -> Errors:
        return Errors(*self._unknown(targets, 2))

    def jackknife(self, targets: Targets) -> Jackknife:
        return Jackknife(*self._unknown(targets, len(fields(Jackknife))))

    def matched(self, targets: Targets) -> Marginals:
        return Marginals.blank(self.size, len(targets))

    def posteriors(self) -> Sequence[tuple[Ints, Posteriors | str]]:
        return [(np.arange(self.size), self.reason)]
