"""A likelihood's derivatives, averaged over the responses that a true model would give."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.inference.newton import maximise
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.penalty import Penalty

_ROW_BLOCK = 1024


def check_plain(plain: bool) -> None:
    """Expectations over each row's response are worked out only for a plain family."""
    if not plain:
        raise InputError(
            "Planning and Panov's centre are not worked out for censored, cox or ordinal models. "
            "Simulate a table, and use bl.check or bl.coverage(model, truth=...)."
        )


@dataclass(frozen=True, eq=False)
class Expected(Density):
    """A density whose derivatives are expectations. They never read `y`."""

    blocks: list[tuple[slice, Floats, Floats]] = field(default_factory=list)
    """Some rows, their possible responses, and the probabilities of those."""

    @classmethod
    def of(cls, density: Density, predictor: Floats, scales: Floats) -> Self:
        check_plain(density.family.plain)
        parts = (slice(i, i + _ROW_BLOCK) for i in range(0, len(predictor), _ROW_BLOCK))
        blocks = [(rows, *density.family.quadrature(predictor[rows], scales)) for rows in parts]
        return cls(**vars(density), blocks=blocks)

    def with_penalty(self, penalty: Penalty) -> Self:
        return replace(self, penalty=penalty)

    def rows(self, theta: Floats) -> Derivatives:
        eta, s = self.predictor(theta), self.scales(theta)
        size = 1 + s.shape[-1]
        score = np.empty((size, *eta.shape))
        information = {(i, j): np.empty(eta.shape) for j in range(size) for i in range(j + 1)}
        for rows, y, chance in self.blocks:
            first, second = self.family.derivatives(y, eta[:, None, rows], s[:, None])
            for i, each in enumerate(first):
                score[i, :, rows] = (each * chance).sum(axis=-2)
            for key, each in second.items():
                information[key][:, rows] = (each * chance).sum(axis=-2)
        return Derivatives(list(score), information)

    def log(self, theta: Floats) -> Floats:
        eta, s, value = self.predictor(theta), self.scales(theta), self.penalty.log(theta)
        for rows, y, chance in self.blocks:
            w = chance * self.w[:, rows]
            value += self.family.log_likelihood(y, w, eta[:, None, rows], s[:, None]).sum(axis=-1)
        if self.penalty.jeffreys:
            value += self.log_jeffreys(theta, self.w)
        return np.where(np.isfinite(value), value, -np.inf)

    def peak(self, start: Floats) -> Gaussian:
        """The maximum near `start` and the inverse curvature there; NaN if there is none."""
        mode = maximise(self, start[None])
        found = mode.gaussian().take(0)
        return found if mode.found[0] else Gaussian(found.mean * np.nan, found.covariance)

    def best_fit(self, predictor: Floats, scales: Floats) -> Gaussian:
        """The peak, from the least-squares fit to the true predictor, which it usually is."""
        w = self.w * self.family.expected_information(predictor, scales)
        linear = predictor if self.offset is None else predictor - self.offset
        start = np.linalg.solve(positive(self.columns.gram(w)[0]), self.columns.t @ (w[0] * linear))
        return self.peak(np.append(start, scales))
