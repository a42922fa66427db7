"""Thresholds and category probabilities, from the posterior of the user's data."""

from functools import cached_property
from typing import Any, override

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.models.bound.fit import Block, BoundFit, moments
from bayeslin.models.ordinal.thresholds import Thresholds
from bayeslin.models.regression.fitted import idata


class OrdinalFit(BoundFit):
    kinds = ("probability", "link")

    @cached_property
    def _thresholds(self) -> Thresholds:
        return Thresholds.of(self.solution.spec)

    def thresholds(self, level: float) -> pd.DataFrame:
        known = self._thresholds
        values = known.at(self.draws).reshape(-1, len(known.names))
        table = pd.DataFrame(moments(values, level), pd.Index(known.names, name="threshold"))
        table.attrs["mcse"] = self.error
        return table

    @cached_property
    def idata(self) -> Any:
        known, stats = self._thresholds, self.chains.stats if self.chains else None
        tree = idata.to_datatree(self.solution, self.draws, stats)
        posterior = tree["posterior"].to_dataset().assign_coords(threshold_name=list(known.names))
        values = ("chain", "draw", "threshold_name"), known.at(self.draws)
        tree["posterior"] = posterior.assign(threshold=values)
        return tree

    @override
    @numerical
    def predict(self, data: Any, kind: str, level: float) -> pd.DataFrame:
        known, drawn = self._thresholds, self.drawn

        def link(block: Block) -> dict[str, Floats]:
            return moments(self.predictors(block) + known.level(drawn.beta)[:, None], level)

        def chances(block: Block) -> dict[str, Floats]:
            values = known.family.chances(self.predictors(block), drawn.scales)
            return moments(np.moveaxis(values, 0, -1), level)

        if kind == "link":
            return self.by_row(data, link)
        return self.by_row(
            data, chances, pd.Index(self.solution.spec.design.categories, name="category")
        )
