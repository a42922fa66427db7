"""The Poisson likelihood, at the effects that fit best for each value of the coefficients.

With one factor that is, exactly, the likelihood of the counts given each level's total, and the
likelihood with the effects integrated out under a flat prior.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.models.absorbed.likelihood import Likelihood, Local
from bayeslin.models.regression.density import FLOAT32_ERROR
from bayeslin.terms.absorbed import SAFE_EXPONENT, Factor, reciprocal

_EXACT, _ROUGH = 1e-13, 1e-6
"""Pearson's statistic for the levels' totals, at which the effects count as found: where the
fitted means are wanted, and where only the log likelihood is. That is within about as much."""
_QUICK = 0.1
"""Sweeps go on while each cuts that statistic by this factor. Then Newton's method joins in."""
_REACH, _HALVINGS = 16.0, 4
"""The most that a Newton step moves any predictor, and the halvings that bring that to one."""
_STEP_TOLERANCE = 1e-6
_MOST_SWEEPS = 20_000
_ROUNDS = {_EXACT: 200, _ROUGH: 40}
"""Only points of negligible likelihood use these up, and theirs is then understated."""
_TABLE_SWEEPS = 12
"""Of a two-way table. Levels that are well linked need half as many."""
_SINGLE_EXPONENT = 30.0
"""Predictors that move less than this cannot overflow in single precision, nor bring to notice a
row whose mean has underflowed there."""


@dataclass(frozen=True, eq=False)
class ProfiledCounts(Likelihood):
    @cached_property
    def totals(self) -> list[Floats]:
        return [each.total(self.w * self.y) for each in self.factors.members]

    @cached_property
    def live(self) -> Floats:
        """The weights, less the rows of levels that have no counts, whose means are zero."""
        pairs = zip(self.factors.members, self.totals, strict=True)
        return self.w * np.all([each.by_row(total > 0) for each, total in pairs], axis=0)

    def log(self, eta: Floats) -> Floats:
        if self.factors.others:
            return np.vecdot(self.predictor(eta, _ROUGH), self.w * self.y)
        return np.vecdot(eta, self.w * self.y) + np.vecdot(self._gaps(0, eta), self.totals[0])

    def rough(self, eta: Floats, with_mean: bool) -> tuple[Floats, Floats | None]:
        eta = self.predictor(eta, _ROUGH)
        return np.vecdot(eta, self.w * self.y), self._exp(eta) if with_mean else None

    def moved(self, eta: Floats, t: Floats, steps: Floats, sloped: bool) -> tuple[Floats, Floats]:
        """With one factor, a step multiplies each row's share of its level by a known growth."""
        levels, (batch, count, p), (totals, *others) = self.factors.first, steps.shape, self.totals
        single = totals.sum(axis=-1).max() * np.finfo(np.float32).eps < FLOAT32_ERROR
        dtype, limit = (np.float32, _SINGLE_EXPONENT) if single else (np.float64, SAFE_EXPONENT)
        # Rows come first here, which lets one sparse product sum them by level.
        moves = None if others else t.T.astype(dtype) @ steps.reshape(-1, p).T.astype(dtype)
        if moves is None or not moves.max() < limit > -moves.min():
            return super().moved(eta, t, steps, sloped)
        eta, counts = self.predictor(eta), self.w * self.y
        shares = self.weight(self._exp(eta)) * levels.by_row(reciprocal(totals))
        grown = np.exp(moves, out=moves).reshape(-1, batch, count)
        grown *= shares.T.astype(dtype)[..., None]
        sums = (levels.indicator @ moves).reshape(-1, batch, count)
        sums[(totals == 0).T.repeat(batch // len(totals), axis=1)] = 1
        pull = counts @ t.T
        log = np.vecdot(eta, counts)[:, None] + np.matvec(steps, pull)
        log -= (totals.astype(dtype)[:, None] @ np.log(sums).swapaxes(0, 1))[:, 0]
        if not sloped:
            return log, np.empty((batch, count, 0))
        grown *= (totals.T.astype(dtype)[..., None] / sums).take(levels.codes, axis=0)
        return log, pull[:, None] - (moves.T @ t.T.astype(dtype)).reshape(steps.shape)

    def mean(self, eta: Floats) -> Floats:
        return self._exp(self.predictor(eta))

    def weight(self, mean: Floats) -> Floats:
        return self.w * mean

    def at(self, eta: Floats, t: Floats) -> Local:
        eta = self.predictor(eta)
        mean = self._exp(eta)
        weight = self.weight(mean)[:, None]
        x = self.factors.within(t, weight)
        weighted = x * weight
        return Local(
            np.vecdot(eta, self.w * self.y),
            np.matvec(x, self.w * (self.y - mean)),
            weighted @ x.mT,
            lambda inverse: np.matvec(weighted, (inverse @ x * x).sum(axis=1)) / 2,
        )

    def predictor(self, eta: Floats, tolerance: float = _EXACT) -> Floats:
        """With the effects. It means nothing in the rows that are not `live`."""
        eta = eta + self.factors.first.by_row(self._gaps(0, eta))
        if not self.factors.others:
            return eta
        if self.factors.tabled and self._scaled(eta, tolerance):
            return eta
        active, part, last = np.arange(len(eta)), self, np.full(len(eta), np.inf)
        for _ in range(_ROUNDS[tolerance]):
            eta[active], misfit = part._swept(eta[active])
            if not (going := misfit > tolerance).any():
                break
            if not going.all():
                active, misfit, last = active[going], misfit[going], last[going]
                part = part.take(going)
            if (misfit > _QUICK * last).any():
                eta[active] = part._stepped(eta[active])
            last = misfit
        return eta

    def sweeps(self, eta: Floats) -> int:
        """How many would find the effects with no help from Newton's method."""
        eta = eta.copy()
        for count in range(1, _MOST_SWEEPS):
            if not (self._swept(eta)[1] > _ROUGH**1.5).any():
                return count
        raise InputError(
            "So few rows link the absorbed levels that the PyMC model cannot find their effects. "
            'Use model.intervals() or model.fit("fast").'
        )

    def _exp(self, eta: Floats) -> Floats:
        return np.where(self.live > 0, np.exp(eta), 0)

    def _gaps(self, which: int, eta: Floats) -> Floats:
        """What to add to one factor's effects so that its levels have their observed totals."""
        total, fitted = self.totals[which], self.factors.members[which].log_total(eta, self.live)
        return np.where(total > 0, np.log(total) - fitted, 0)

    def _scaled(self, eta: Floats, tolerance: float) -> bool:
        """Whether a few sweeps over the two-way table find the effects. If so, they are added."""
        table, (by_first, by_other) = self.factors.table(self.weight(self._exp(eta))), self.totals
        fitted = table.sum(axis=-2)
        for _ in range(_TABLE_SWEEPS):
            other = by_other * reciprocal(fitted)
            first = by_first * reciprocal(np.matvec(table, other))
            fitted = np.vecmat(first, table)
            # The next sweep would gain about this much, which must be well within the tolerance.
            misfit = np.vecdot((fitted * other - by_other) ** 2, reciprocal(by_other))
            if (misfit < _QUICK * tolerance).all():
                for factor, growth in zip(self.factors.members, (first, other), strict=True):
                    eta += factor.by_row(np.log(growth + (growth == 0)))
                return True
        return False

    def _swept(self, eta: Floats) -> tuple[Floats, Floats]:
        """Each factor fitted in turn, the largest last, and how far off their totals were."""
        misfit = np.zeros(len(eta))
        for which, factor in reversed(list(enumerate(self.factors.members))):
            gaps = self._gaps(which, eta)
            eta += factor.by_row(gaps)
            misfit += np.vecdot(gaps * gaps, self.totals[which])
        return eta, misfit

    def _stepped(self, eta: Floats) -> Floats:
        """A Newton step in all the effects, halved until it gains."""
        mean, members = self._exp(eta), self.factors.members
        weight, residual = self.w * mean, (self.y - mean) * reciprocal(mean)
        effects = self.factors.effects(residual, weight, _STEP_TOLERANCE)
        step = np.nan_to_num(np.sum(list(map(Factor.by_row, members, effects)), axis=0))
        step *= self.live > 0
        step /= np.maximum(np.abs(step).max(axis=-1, keepdims=True) / _REACH, 1)
        for _ in range(_HALVINGS):
            gain = np.vecdot(step, self.w * self.y) - np.vecdot(np.expm1(step), weight)
            if not (worse := (gain < 0) & (step.max(axis=-1) > 1)).any():  # a shorter one must gain
                break
            step[worse] /= 2
        return eta + step
