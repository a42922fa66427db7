"""A regression of ordered categories."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.inference.fitting import Fits
from bayeslin.models.bound.problem import BoundRegression, Group
from bayeslin.models.bound.trends import drifting, trend_p_values
from bayeslin.models.ordinal.fit import OrdinalFit
from bayeslin.models.ordinal.matching import OrdinalEstimate
from bayeslin.models.ordinal.thresholds import Thresholds
from bayeslin.models.problem import Description, Problem, Source, Truth
from bayeslin.models.regression.mle import MleFigures
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.sources import check_names, true_number
from bayeslin.models.regression.specification import Specification

_FURTHEST = 500.0
"""From the predictor to the first threshold. Past this, every other chance underflows or nearly."""


@dataclass(frozen=True, eq=False)
class OrdinalRegression(BoundRegression):
    estimate_kind = OrdinalEstimate

    @cached_property
    def thresholds(self) -> Thresholds:
        return Thresholds.of(self.spec)

    @property
    @override
    def parameters(self) -> list[str]:
        names = self.thresholds.names
        return [*self.spec.parameters[: -len(names)], *names]

    @override
    def groups(self, batch: Sample) -> Iterable[Group]:
        """A category that no row is in is left out, as it would be from a table."""
        family, shape = self.thresholds.family, (batch.size, batch.y.shape[1])
        y, members = np.broadcast_to(batch.y, shape).astype(np.intp), batch.members[:, None]
        counts = np.zeros((batch.size, family.categories))
        np.add.at(counts, (members, y), batch.frequency)
        places = np.maximum((counts > 0).cumsum(axis=1) - 1.0, 0)
        recoded, sizes = replace(batch, y=places[members, y]), places[:, -1] + 1
        for size in np.unique(sizes).astype(int).tolist():
            some = np.flatnonzero(sizes == size)
            if size == 1:
                yield some, "every response is in one category"
            else:
                yield some, (self._with_categories(size), recoded.take(some))

    def _with_categories(self, count: int) -> Specification:
        family = self.thresholds.family
        if count == family.categories:
            return self.spec
        return replace(self.spec, family=replace(family, categories=count))

    @override
    def departures(self) -> list[str]:
        estimate, family = self.solution.estimate, self.thresholds.family
        if family.categories < 3:
            return []
        density, theta, x = estimate.density, estimate.mode.point, self.spec.design.x
        first, *others = (each[0] for each in estimate.rows.score)
        down, up, _, _ = family.pulls(density.y, density.predictor(theta), density.scales(theta))
        # Each threshold is scored by the share of the rows below it.
        counts = np.bincount(density.y[0].astype(np.intp), density.w[0])
        places, y = np.append(0, counts.cumsum()) / counts.sum() - 0.5, density.y[0].astype(np.intp)
        drift = (x - self.thresholds.origin).T * (down[0] * places[y] - up[0] * places[y + 1])
        own = np.vstack([density.columns.t * first, *others])
        if not (names := drifting(trend_p_values(self.spec, own, drift))):
            return []
        claim = "odds are clearly not proportional"
        if family.link.ratio != "odds ratio":
            claim = "categories clearly do not share one slope"
        return [
            f"The {claim}: the effect of {names} changes along the scale, so one coefficient is "
            'only an average. Fit the splits that matter one by one, with family="binomial".'
        ]

    @override
    @numerical
    def mle(self) -> MleFigures:
        figures, estimate, known = super().mle(), self.solution.estimate, self.thresholds
        point = estimate.space.to_user() @ estimate.mode.point[0]
        values = np.full(len(known.names), np.nan) if estimate.separated else known.at(point)
        names = [*figures.information.index[: -len(known.names)], *known.names]
        inverse = np.linalg.inv(known.jacobian(point))
        information = inverse.T @ figures.information.to_numpy() @ inverse
        return replace(
            figures,
            scales=dict(zip(known.names, values.tolist(), strict=True)),
            information=pd.DataFrame(information, names, names),
        )

    @override
    def fitted(self, fits: Fits, seed: int, shape: tuple[int, int]) -> OrdinalFit:
        return OrdinalFit(self.solution, fits, seed, shape)

    @override
    def to_pymc(self) -> Any:
        import pymc as pm

        known = self.thresholds
        with super().to_pymc() as model:
            first, *gaps = (model[each.name] for each in known.family.free)
            start = pm.math.log(first) + known.level(model["beta"])
            model.add_coord("threshold_name", known.names)
            values = pm.math.cumsum(pm.math.stack([start, *gaps]))
            pm.Deterministic("threshold", values, dims="threshold_name")
        return model

    @override
    def simulation(self, truth: Truth) -> tuple[Problem[Sample], Source]:
        return super().simulation(self._working(truth) if isinstance(truth, Mapping) else truth)

    @numerical
    def _working(self, truth: Mapping[str, Any]) -> dict[str, Any]:
        """The truth with its thresholds as inference has them."""
        spec, known = self.spec, self.thresholds
        check_names(truth, self.parameters)
        values = np.array([true_number(truth, name) for name in known.names])
        if (np.diff(values) <= 0).any():
            raise InputError(
                f"The true thresholds must rise, in the order {', '.join(known.names)}."
            )
        level = known.level(np.array([true_number(truth, name) for name in spec.design.names]))
        for term in spec.design.smooths:  # a fitted smooth averages zero
            level += np.mean(truth[term.label](term.values)) if callable(truth[term.label]) else 0
        if abs(values[0] - level) > _FURTHEST:
            raise InputError("These true values put every row in one category. Check their size.")
        working = np.exp(known.family.at_thresholds(values - level))
        rest = {name: value for name, value in truth.items() if name not in known.names}
        return rest | dict(zip(spec.scale_names, working.tolist(), strict=True))

    @override
    def prior_simulation(self) -> tuple[Problem[Sample], Source, Floats]:
        raise InputError(
            "Calibration draws the truth from the prior, and an ordinal model's prior for its "
            "thresholds is flat. Use bl.coverage."
        )

    @override
    def description(self, *, fitted: bool = True) -> Description:
        said, spec = super().description(fitted=fitted), self.spec
        priors = {name: text for name, text in said.priors.items() if name not in spec.scale_names}
        priors["thresholds"] = "flat on the first, and on the logarithm of each gap"
        order = " < ".join(map(str, spec.design.categories))
        remark = f"The categories are {order}. A positive coefficient favours the later ones."
        return replace(said, priors=priors, remarks=[remark, *said.remarks])
