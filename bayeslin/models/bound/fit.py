"""The posterior of the user's data, under a `Bound` family."""

from collections.abc import Callable, Iterator
from typing import Any, cast

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats
from bayeslin.data import Rows
from bayeslin.models.regression.fitted.coefficients import Drawn
from bayeslin.models.regression.fitted.fit import RegressionFit

ENTRIES = 2**21
"""How many values, over all draws, are held at a time."""

type Block = tuple[Rows, slice]
"""Some encoded rows, and which of them are meant."""


class BoundFit(RegressionFit):
    @property
    def drawn(self) -> Drawn:
        return cast(Drawn, self.coefficients)

    def predictors(self, block: Block) -> Floats:
        """(draws, rows)."""
        (rows, some), solution = block, self.solution
        z = tuple(each[some] for each in rows.z)
        x = solution.spec.matrix.user_columns(solution.posterior.space.index, rows.x[some], z)
        return self.drawn.beta @ x.T + (0 if rows.offset is None else rows.offset[some])

    def blocks(self, data: Any, width: int = 1) -> Iterator[Block]:
        """The rows of `data`, few enough at a time for `width` values of each in every draw."""
        step = max(ENTRIES // (width * len(self.drawn.beta)), 1)
        for rows in self.solution.spec.design.encode_in_blocks(data, trials=False)[1]:
            yield from ((rows, slice(i, i + step)) for i in range(0, len(rows.x), step))

    def by_row(
        self,
        data: Any,
        summarise: Callable[[Block], dict[str, Floats]],
        inner: pd.Index | None = None,
    ) -> pd.DataFrame:
        """A table of summaries, which are each (rows,) or, with an `inner` index, (rows, inner)."""
        general = RegressionFit.predict(self, data, "link", 0.95)  # it warns of extrapolation
        width = 1 if inner is None else len(inner)
        parts = [summarise(block) for block in self.blocks(data, width)]
        columns = {
            name: np.concatenate([each[name] for each in parts]).ravel() for name in parts[0]
        }
        if "extrapolated" in general:
            columns["extrapolated"] = general["extrapolated"].to_numpy().repeat(width)
        index = general.index
        if inner is not None:
            labels = [index.to_flat_index().repeat(width), np.tile(inner, len(index))]
            index = pd.MultiIndex.from_arrays(labels, names=[index.name or "row", inner.name])
        table = pd.DataFrame(columns, index)
        table.attrs["mcse"] = self.error
        return table

    @property
    def error(self) -> float:
        """The Monte Carlo error of a prediction's 95% endpoints, in posterior sds."""
        return self.drawn.error


def moments(values: Floats, level: float) -> dict[str, Floats]:
    """The mean, the sd and the equal-tailed interval, over draws along the first axis."""
    lower, upper = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {"mean": values.mean(axis=0), "sd": values.std(axis=0), "lower": lower, "upper": upper}


def middle(values: Floats, level: float, name: str) -> dict[str, Floats]:
    """The median under `name`, and the interval. Each is one of the draws, so may be infinite."""
    shares = [0.5, (1 - level) / 2, (1 + level) / 2]
    found = np.quantile(values, shares, axis=0, method="inverted_cdf")
    return dict(zip((name, "lower", "upper"), found, strict=True))
