"""The posterior of many linear functions of the coefficients: in closed form, or from draws.

A summary is an (n, 4) array of the mean, the sd, and the ends of the equal-tailed interval.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, stdtrit

from bayeslin.arrays import Floats
from bayeslin.models.regression.exact import is_exact, student_form
from bayeslin.models.regression.solution import Solution

COLUMNS = ["mean", "sd", "lower", "upper"]
_CACHED = 2**17
"""How many (row, draw) values are worked on at once."""
_GROUP_EDGES = ndtr(np.linspace(-6, 6, 241))


@dataclass(frozen=True, eq=False)
class Student:
    """The coefficients are `centre + root @ t`, and a new row's noise is `sigma * t'`, where
    (t, t') is standard multivariate Student with `df` degrees of freedom."""

    centre: Floats
    root: Floats
    df: float
    sigma: float
    error: float = 0.0

    def summary(self, x: Floats, level: float, offset: Any = 0.0, noise: bool = False) -> Floats:
        """Of `x @ beta + offset`, plus a new row's noise if asked."""
        mean = x @ self.centre + offset
        scale = np.hypot(np.linalg.norm(x @ self.root, axis=1), self.sigma * noise)
        inflation = 1 / np.sqrt(1 - 2 / self.df) if self.df > 2 else np.inf
        half = scale * stdtrit(self.df, (1 + level) / 2)
        return np.column_stack([mean, scale * inflation, mean - half, mean + half])


@dataclass(frozen=True, eq=False)
class Drawn:
    """Draws of the coefficients and of the log scales, one per row."""

    beta: Floats
    scales: Floats
    ess: float

    @property
    def error(self) -> float:
        """The Monte Carlo error of a 95% endpoint, in posterior sds, for a Gaussian marginal."""
        return 2.67 / float(np.sqrt(self.ess))

    def blocks(self, n: int) -> Iterator[slice]:
        """Runs of rows short enough that a value for each draw of each stays in the cache."""
        step = max(_CACHED // len(self.beta), 1)
        return (slice(first, first + step) for first in range(0, n, step))

    def summary(
        self,
        x: Floats,
        level: float,
        offset: Any = 0.0,
        transform: Callable[[Floats], Floats] = np.asarray,
    ) -> Floats:
        """Of `transform(x @ beta + offset)`, for a monotone transform.

        Each row's draws are sorted, and averaged in groups a twentieth of an sd wide, so that the
        transform sees about 130 values in place of thousands. That costs 0.01% of the sd.
        """
        centre, whitened, root = self._whitened
        direction = x @ root.T
        length = np.linalg.norm(direction, axis=1, keepdims=True)
        direction = (direction / np.where(length > 0, length, 1)).astype(np.float32)
        count = len(self.beta)
        edges = np.unique(np.round(_GROUP_EDGES * count).astype(np.intp))
        sizes = np.diff(edges)
        below, part = np.divmod((count - 1) * np.array([1 - level, 1 + level]) / 2, 1)
        neighbours = np.append(below, below + 1).astype(np.intp)
        groups, ends = np.empty((len(x), len(sizes))), np.empty((len(x), 4))
        for rows in self.blocks(len(x)):
            values = direction[rows] @ whitened
            values.sort()
            groups[rows] = np.add.reduceat(values, edges[:-1], axis=1)
            ends[rows] = values[:, neighbours]
        middle = (x @ centre + offset)[:, None]
        nodes = transform(middle + length * (groups / sizes))
        interval = transform(middle + length * (ends[:, :2] * (1 - part) + ends[:, 2:] * part))
        mean = nodes @ sizes / count
        sd = np.sqrt((nodes - mean[:, None]) ** 2 @ sizes / count)
        return np.column_stack([mean, sd, np.sort(interval)])

    @cached_property
    def _whitened(self) -> tuple[Floats, Floats, Floats]:
        """Centred and whitened, the draws lose nothing that matters in single precision."""
        centre = self.beta.mean(axis=0)
        whitened, root = np.linalg.qr(self.beta - centre)
        return centre, np.ascontiguousarray(whitened.T, np.float32), root


type Coefficients = Student | Drawn


def closed_form(solution: Solution) -> Student | None:
    """The exact posterior, if it is a single Student or Gaussian distribution."""
    posterior, family = solution.posterior, solution.spec.family
    if not is_exact(posterior) or len(posterior.owner) > 1:
        return None
    (df,), (stretch,) = student_form(posterior)
    p, transform, mode = posterior.space.columns.p, posterior.space.transform, posterior.mode.point
    root = transform @ posterior.laplace.root[0, :p] * np.sqrt(stretch)
    sigma = family.values(mode[0, p:])[0].item() * np.sqrt(stretch)
    return Student(transform @ mode[0, :p], root, df, sigma)


def from_draws(solution: Solution, draws: Floats, ess: float | None) -> Drawn:
    """From (chain, draw, parameter) draws. Independent ones need no `ess`: only repeats cost."""
    draws = draws.reshape(-1, draws.shape[-1])
    if ess is None:
        ess = len(draws) ** 2 / (np.unique(draws[:, 0], return_counts=True)[1] ** 2).sum()
    beta, scales = np.hsplit(draws, [len(solution.posterior.space.index)])
    return Drawn(beta, scales, ess)


def as_table(summary: Floats, index: pd.Index | None, coefficients: Coefficients) -> pd.DataFrame:
    """`attrs["mcse"]` is the Monte Carlo error of a 95% endpoint, in posterior sds."""
    table = pd.DataFrame(summary, index, COLUMNS, copy=False)
    table.attrs["mcse"] = coefficients.error
    return table
