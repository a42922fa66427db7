"""Regressions of a censored response: parametric ones, and Cox's."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import override

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.inference.fitting import Fits
from bayeslin.models.bound.estimates import BoundEstimate
from bayeslin.models.bound.fit import BoundFit
from bayeslin.models.bound.problem import BoundRegression, Group
from bayeslin.models.bound.trends import drifting
from bayeslin.models.problem import Description
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.events import step_widening
from bayeslin.models.regression.matching_surface import Penalised
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.separation import flat_directions
from bayeslin.models.regression.specification import Specification
from bayeslin.models.survival.fit import CoxFit, LifetimeFit
from bayeslin.models.survival.matching import CensoredPoint, CensoredSurface, steps
from bayeslin.models.survival.partial import CoxEstimate
from bayeslin.models.survival.proportionality import hazard_trends
from bayeslin.targets import Targets


def _events(sample: Sample) -> Floats:
    _, _, seen = sample.responses.complete()
    return np.broadcast_to(np.vecdot(sample.frequency, seen), sample.size)


class CensoredEstimate(BoundEstimate):
    @cached_property
    def freedom(self) -> Floats:
        """Only events bound the scale from above, so they count as the rows if no prior does."""
        spec = self.spec
        if any(each not in spec.prior.parameters for each in spec.family.free):
            return _events(self.sample) - self.space.columns.p + len(spec.prior.coefficients)
        return super().freedom

    @override
    def surface(self, density: Density, theta: Floats) -> Penalised:
        return (CensoredSurface if density.family.free else Penalised).around(density, theta)

    @override
    @numerical
    def least_widening(self, targets: Targets, level: float) -> Floats | float:
        least = super().least_widening(targets, level)
        if self.penalised is None:
            return least
        at, gradient = self.penalised.at, self._gradients(targets, self.peak.mean)
        stepped = step_widening(
            targets, self.spec.design, lambda which: steps(at, gradient[:, which])
        )
        least = np.fmax(least, stepped)
        return np.maximum(least, at.shortfall[:, None]) if isinstance(at, CensoredPoint) else least


@dataclass(frozen=True, eq=False)
class CensoredRegression(BoundRegression):
    estimate_kind = CensoredEstimate

    @override
    def groups(self, batch: Sample) -> Iterable[Group]:
        some = np.flatnonzero(_events(batch))
        yield np.setdiff1d(batch.members, some), "there are no events"
        yield some, (self.spec, batch.take(some))

    @override
    def doubts(self) -> list[str]:
        estimate = self.solution.estimate
        if (
            self.spec.family.free
            and estimate.freedom[0] < 1 <= self.spec.n_obs - estimate.space.size
        ):
            raise InputError(
                f"Only {_events(self.spec.sample)[0]:.0f} responses were seen, which is too few "
                f"for {estimate.space.columns.p} coefficients and an unknown sigma. Remove terms, "
                'or give sigma a prior, as in prior={"sigma": bl.priors.LogNormal(median, sd)}.'
            )
        return super().doubts()

    @override
    def departures(self) -> list[str]:
        family = self.spec.family
        if not family.proportional_hazards or not (names := drifting(hazard_trends(self.solution))):
            return []
        way_out = (
            "Put a factor after the bar, as strata" if family.has_strata else "Try strata in cox"
        )
        return [
            f"The hazards are clearly not proportional: the effect of {names} changes over time, "
            f"so one ratio is only an average over this follow-up. {way_out}, or compare the "
            "curves with Kaplan-Meier's in bl.plots.survival."
        ]

    @override
    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> BoundFit:
        kind = BoundFit if self.spec.family.location else LifetimeFit
        return kind(self.solution, fits, seed, shape)

    @override
    def description(self, *, fitted: bool = True) -> Description:
        said, censoring = super().description(fitted=fitted), self.spec.design.censoring
        if censoring is None:
            return said
        events = int(_events(self.spec.sample)[0])
        remark = (
            f"Seen: {events:,}; censored on the {censoring.side}: {self.spec.n_obs - events:,}. "
            "Simulated data are censored as these were."
        )
        return replace(said, remarks=[remark, *said.remarks])


@dataclass(frozen=True, eq=False)
class CoxRegression(CensoredRegression):
    estimate_kind = CoxEstimate  # type: ignore[assignment]

    @classmethod
    @override
    def check(cls, spec: Specification) -> None:
        super().check(spec)
        if spec.sample.sampling is not None:
            raise InputError(
                "The cox family takes no sampling weights, as Efron's ties need whole ones. Use "
                'family="weibull", whose hazards are proportional too.'
            )
        space = spec.space(np.arange(spec.matrix.n_linear))
        if not space.size:
            return
        flat = flat_directions(spec.likelihood(space, spec.sample), np.zeros(space.size))
        if flat.size:
            weight = np.abs(space.transform @ flat).sum(axis=1) * spec.design.x.std(axis=0)
            names = [spec.design.names[j] for j in np.flatnonzero(weight > 1e-6 * weight.max())]
            raise InputError(
                f"Cox's model cannot estimate {', '.join(names[:8])}: there is no variation in "
                "that, apart from other terms, among those at risk at any event within a stratum. "
                "Remove the term, or the strata that fix it."
            )

    @override
    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> CoxFit:
        return CoxFit(self.solution, fits, seed, shape)

    @override
    def description(self, *, fitted: bool = True) -> Description:
        said, strata = super().description(fitted=fitted), self.spec.design.absorbed
        each = f" for each level of {':'.join(f.factor for f in strata)}" if strata else ""
        baseline = {"baseline hazard": f"left free{each}, by the partial likelihood (Efron's ties)"}
        return replace(said, priors={**said.priors, **baseline})
