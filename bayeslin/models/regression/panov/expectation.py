"""A likelihood's derivatives, averaged over the responses that a true model would give."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.families import Derivatives
from bayeslin.inference.gaussian import Gaussian, positive
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.penalty import Penalty

_ROW_BLOCK = 1024


@dataclass(frozen=True, eq=False)
class Expected(Density):
    """A density whose derivatives are expectations. They never read `y`."""

    blocks: list[tuple[slice, Floats, Floats]] = field(default_factory=list)
    """Some rows, their possible responses, and the probabilities of those."""

    @classmethod
    def of(cls, density: Density, predictor: Floats, scales: Floats) -> Self:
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

    def information(self, points: Floats) -> Floats:
        return self.derivatives(points)[1]

    def peak(self, start: Floats) -> Gaussian:
        """The maximum near `start` and the inverse curvature there; NaN if there is none."""
        point = start
        for _ in range(100):
            (score,), (information,) = self.derivatives(point[None])
            covariance = np.linalg.inv(positive(information))
            step = covariance @ score
            if not score @ step > 1e-10:
                return Gaussian(point + step, covariance)
            # A prior can pull far from the truth, and a whole step then overshoots a scale.
            point = point + step / max(np.abs(self.scales(step)).max(initial=0) * 2, 1)
        return Gaussian(point * np.nan, covariance)

    def best_fit(self, predictor: Floats, scales: Floats) -> Gaussian:
        """The peak, from the least-squares fit to the true predictor, which it usually is."""
        w = self.w * self.family.expected_information(predictor, scales)
        linear = predictor if self.offset is None else predictor - self.offset
        start = np.linalg.solve(positive(self.columns.gram(w)[0]), self.columns.t @ (w[0] * linear))
        return self.peak(np.append(start, scales))
