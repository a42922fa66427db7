"""Targets whose posterior reaches a zero denominator, or leaves the domain of a function."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.targets import Target, Targets

_NOTICEABLE = 1e-3
"""With this much mass beyond a pole, a mean or an sd is only the noise of the draws nearest it."""


@dataclass(frozen=True, eq=False)
class Pole:
    target: Target
    guard: str
    chance: float
    """The posterior probability of the guard's less likely sign."""
    undefined: float
    """That of the target's having no value."""

    @classmethod
    @numerical
    def all_of(cls, targets: Targets, space: ColumnSpace, draws: Floats) -> list[Self]:
        """The nearest of each target's poles, if it is near enough to matter."""
        found, draws = [], draws.reshape(-1, draws.shape[-1])[:, : space.size]
        for target in (each for each in targets.members if each.guards):
            values = np.column_stack(
                [space.evaluate(Targets.of([each]), draws) for each in target.guards]
            )
            chances = np.minimum((values > 0).mean(axis=0), (values < 0).mean(axis=0))
            undefined = np.isnan(space.evaluate(Targets.of([target]), draws)).mean()
            if max(chances.max(), undefined) >= _NOTICEABLE:
                nearest = target.guards[chances.argmax()].name
                found.append(cls(target, nearest, chances.max(), undefined))
        return found

    def __str__(self) -> str:
        if self.undefined:
            return (
                f"{self.target.name} is undefined in {self.undefined:.1%} of the posterior, so it "
                f"has no mean or sd, and no interval at levels above {self._limit:.1%}."
            )
        return (
            f"{self.target.name} has no posterior mean or sd, and its interval is unbounded at "
            f"levels above {self._limit:.1%}: {self.guard} may be zero."
        )

    @property
    def _limit(self) -> float:
        return max(1 - 2 * max(self.chance, self.undefined), 0)

    def withhold(self, table: pd.DataFrame, level: float) -> None:
        """Correct its row of a posterior's summary, in place."""
        own = table.index == self.target.name
        table.loc[own, table.columns.intersection(["mean", "sd"])] = np.nan
        if level > self._limit:
            ends = np.array([-np.inf, np.inf]) * (np.nan if self.undefined else 1)
            table.loc[own, ["lower", "upper"]] = self.target.in_units(ends)
