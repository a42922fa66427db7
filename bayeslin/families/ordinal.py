"""Ordered categories: P(y <= j) = F(threshold_j - eta)."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np

from bayeslin.arrays import Floats, Mask
from bayeslin.families.base import Parameter, weighted_mean
from bayeslin.families.bound import Bound
from bayeslin.families.cumulative import (
    OPEN,
    Cumulative,
    CumulativeCloglog,
    CumulativeLogit,
    CumulativeProbit,
)
from bayeslin.families.records import Derivatives, Form, Simulator, gather


@dataclass(frozen=True, eq=False)
class Ordinal(Bound):
    """`y` counts categories from zero. `s` holds the first threshold, then the gaps' logarithms."""

    link: Cumulative
    categories: int = 2
    pinned: bool = False
    """Whether the first threshold is zero and left out of `s`, as an intercept does its work."""

    name = "ordinal"
    links = (CumulativeLogit(), CumulativeProbit(), CumulativeCloglog())
    ordered = True
    has_intercept = False
    recedes_by_row = False

    def suited_to(self, form: Form) -> Self:
        super().suited_to(form)
        return replace(self, categories=form.categories)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:  # type: ignore[override]
        gaps = (Parameter(f"gap_{j}", "threshold") for j in range(1, self.categories - 1))
        return (Parameter("exp_first_threshold", "threshold"), *gaps)[self.pinned :]

    @classmethod
    def takes(cls, role: str) -> bool:
        return False

    def thresholds(self, s: Floats) -> Floats:
        first = np.zeros((*s.shape[:-1], 1)) if self.pinned else s[..., :1]
        return np.concatenate([first, np.exp(s[..., 1 - self.pinned :])], -1).cumsum(axis=-1)

    def at_thresholds(self, thresholds: Floats) -> Floats:
        """The `s` that gives them."""
        s = np.concatenate([thresholds[..., :1], np.log(np.diff(thresholds))], axis=-1)
        return s[..., int(self.pinned) :]

    def _ends(self, y: Floats, eta: Floats, s: Floats) -> tuple[Floats, Floats]:
        """Where each row's latent noise lies."""
        inner = self.thresholds(s)
        edges = np.empty((*inner.shape[:-1], self.categories + 1), eta.dtype)
        edges[..., 0], edges[..., 1:-1], edges[..., -1] = -OPEN, inner, OPEN
        index = np.atleast_2d(y).astype(np.intp)
        return gather(edges, index) - eta, gather(edges, index + 1) - eta

    def log_rows(self, y: Floats, eta: Floats, s: Floats) -> Floats:
        return self.link.log_between(*self._ends(y, eta, s))

    def log_likelihood(self, y: Floats, w: Floats, eta: Floats, s: Floats) -> Floats:
        return np.vecdot(self.log_rows(y, eta, s), w)

    def pulls(self, y: Floats, eta: Floats, s: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """The density at each row's two thresholds over the chance between, then those ends."""
        link, (low, high) = self.link, self._ends(y, eta, s)
        log = link.log_between(low, high)
        return np.exp(link.log_slope(low) - log), np.exp(link.log_slope(high) - log), low, high

    def derivatives(self, y: Floats, eta: Floats, s: Floats) -> Derivatives:
        """Of the entries between two of `s`, only the first one's. `couple` gives the others."""
        down, up, low, high = self.pulls(y, eta, s)
        rise = up - down
        # Minus the second derivatives: as both thresholds move, and as both or one meet the upper.
        upper = up * (up - self.link.curvature(high))
        mixed = upper - up * down
        both = mixed + down * (self.link.curvature(low) - rise)
        score, information = [-rise], {(0, 0): both}
        first = np.exp(s[..., :1]).astype(eta.dtype) if self.pinned else 1
        if not self.pinned:
            score.append(rise)
            information[0, 1], information[1, 1] = -both, both
        for j in range(1, self.categories - 1):
            at = j + 1 - self.pinned
            gap = np.exp(s[..., at - 1, None]).astype(eta.dtype)
            above, own = (y > j) * gap, (y == j) * gap
            score.append(above * rise + own * up)
            shared = above * both
            information[0, at] = -shared - own * mixed
            if at > 1:
                information[1, at] = -first * information[0, at]
            information[at, at] = gap * (shared + own * upper) - score[at]
        return Derivatives(score, information)

    def couple(self, information: Floats, t: Floats, eta: Floats, s: Floats) -> None:
        """An earlier parameter moves both thresholds of every row that a later gap moves."""
        p, rates = len(t), np.exp(s)
        if not self.pinned:
            rates[:, 0] = 1
        for i in range(1, s.shape[-1] - 1):
            entries = information[:, p, p + i + 1 :] * (rates[:, i] / rates[:, 0])[:, None]
            information[:, p + i, p + i + 1 :] = information[:, p + i + 1 :, p + i] = entries

    def symbolic_terms(self, pt: Any, given: dict[str, Any], eta: Any, *values: Any) -> Any:
        y = given["response"]
        low = high = pt.log(values[0])
        for j, gap in enumerate(values[1:], 1):
            low, high = low + gap * (y > j), high + gap * (y >= j)
        low = pt.switch(y > 0, low - eta, -OPEN)
        high = pt.switch(y < self.categories - 1, high - eta, OPEN)
        return self.link.symbolic_between(low, high, pt)

    def chances(self, eta: Floats, s: Floats) -> Floats:
        """Of each category, along a new first axis."""
        inner = np.moveaxis(self.thresholds(s), -1, 0)[..., None]
        ends = [np.full_like(eta, -OPEN), *(inner - eta), np.full_like(eta, OPEN)]
        return np.exp([self.link.log_between(*pair) for pair in pairwise(ends)])

    def expected_information(self, eta: Floats, s: Floats) -> Floats:
        link, total = self.link, np.zeros_like(eta)
        below: Any = 0.0
        density: Any = 0.0
        for threshold in np.moveaxis(self.thresholds(s), -1, 0)[..., None]:
            share, slope = link.inverse(threshold - eta), link.slope(threshold - eta)
            total += (slope - density) ** 2 / np.maximum(share - below, 1e-15)
            below, density = share, slope
        return total + density**2 / np.maximum(1 - below, 1e-15)

    def simulator(self, eta: Floats, s: Floats, trials: Floats | None = None) -> Simulator:
        below = self.link.inverse(np.moveaxis(self.thresholds(s), -1, 0)[..., None] - eta)
        return lambda rng: (rng.random(eta.shape) > below).sum(axis=0)

    def outside(self, y: Floats, trials: Floats | None) -> Mask:
        return y != np.round(y)

    @property
    def can_separate(self) -> bool:
        return True

    def first_predictor(self, y: Floats, w: Floats) -> Floats:
        return np.zeros_like(y)

    def first_parameters(self, y: Floats, w: Floats, eta: Floats) -> Floats:
        """Thresholds that give each category about its share of the rows."""
        counts = np.stack([np.vecdot(y == j, w) for j in range(self.categories)], axis=-1) + 0.1
        below = counts.cumsum(axis=-1)[..., :-1] / counts.sum(axis=-1, keepdims=True)
        return self.at_thresholds(self.link(below) + weighted_mean(eta, w)[..., None])

    def events(self, y: Floats, w: Floats) -> float:
        """The rows outside the commonest category, as for two categories."""
        return float(w.sum() - np.bincount(y.astype(np.intp), w).max())
