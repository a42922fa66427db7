"""The whole check of one posterior, whatever model it came from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from bayeslin.arrays import Floats, numerical
from bayeslin.data import independent_columns
from bayeslin.diagnostics.curved import Straightening, curved_density
from bayeslin.diagnostics.joint import (
    Moments,
    joint_distance,
    log_total,
    targets_distance,
    theorem_moments,
)
from bayeslin.diagnostics.marginal import Curve, marginal_curve
from bayeslin.diagnostics.mcmc import (
    DISAGREEMENT,
    Floor,
    Health,
    binned_distance,
    chain_statistics,
    gaussian_statistics,
    joint_floor,
)
from bayeslin.diagnostics.measured import Measured
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.importance import tuned_sample
from bayeslin.inference.proposal import PARETO_LIMIT, Piece, Weighted
from bayeslin.targets import Targets
from bayeslin.targets.base import where_defined
from bayeslin.theory.prediction import GOOD, ROUGH, Expansion

_WORK = 4e9
"""Roughly the nanoseconds that all the targets' densities may take together."""
_TOO_NOISY = 0.01


@dataclass(frozen=True, eq=False)
class CheckInput:
    """A posterior over unconstrained parameters theta, and the Gaussians to compare it with."""

    pieces: Sequence[Piece]
    shares: Floats
    names: tuple[str, ...]
    weights: Floats
    """The targets are `weights @ theta`. For those that are not linear, their gradients."""
    gaussian: Gaussian
    """The reference for theta."""
    marginal: Gaussian
    """The reference for the targets."""
    reference: str
    """`mle` or `laplace`."""
    expansion: Expansion
    rows: int
    chains: Floats | None = None
    """(chain, draw, target) from NUTS."""
    health: Health | None = None
    curves: Sequence[Curve | None] | None = None
    """The targets' densities, where a closed form gives them."""
    offsets: Floats | None = None
    """Constants added to the targets as reported. `chains` includes them; `marginal` does not."""
    scales: Mapping[str, str] = field(default_factory=dict)
    """For targets that stand for a transformed variable, the scale, such as `log`."""
    draws: Floats | None = None
    """(chain, draw, theta) from NUTS, as a witness to the distance over all parameters."""
    doubts: Sequence[str] = ()
    no_joint: str = ""
    """Why there is no Gaussian over all parameters, if there is none."""
    targets: Targets | None = None
    """As functions of theta. They are needed only if some are not linear."""

    def curved(self, which: Sequence[int]) -> Targets | None:
        """Those targets, unless they are all linear."""
        some = self.targets and self.targets.take(which)
        return some if some and not some.linear else None


@dataclass(frozen=True, eq=False)
class RouteComparison:
    """The mean, sd, 2.5% and 97.5% points of one target, by three routes."""

    mcmc: Floats
    mcmc_error: Floats
    density: Floats
    density_error: Floats
    gaussian: Floats

    @property
    def z_density(self) -> Floats:
        return (self.mcmc - self.density) / np.hypot(self.mcmc_error, self.density_error)

    @property
    def z_gaussian(self) -> Floats:
        return (self.mcmc - self.gaussian) / self.mcmc_error

    @property
    def agrees(self) -> bool:
        """Whether NUTS confirms the integrated density."""
        return bool((np.abs(self.z_density) <= DISAGREEMENT).all())


@dataclass(frozen=True, eq=False)
class TargetCheck:
    name: str
    center: float
    se: float
    curve: Curve
    tv: Measured
    verdict: str
    corrected: Floats
    """The skew-corrected approximation's density, on the curve's grid."""
    tv_corrected: Measured
    comparison: RouteComparison | None

    @property
    def gaussian(self) -> Floats:
        """The reference's density, on the curve's grid."""
        return _normal_density(self.curve.grid, self.center, self.se)


def verdict_of(tv: Measured) -> str:
    """`good`, `rough` or `poor`; `unknown` if the error is large and leaves the choice open."""
    bounds = [tv.value - 3 * tv.mcse, tv.value, tv.value + 3 * tv.mcse]
    low, middle, high = np.searchsorted([GOOD, ROUGH], bounds)
    if np.isnan(tv.value + tv.mcse) or (tv.mcse > _TOO_NOISY and low != high):
        return "unknown"
    return ("good", "rough", "poor")[middle]


class Assessment:
    """Each part is computed on first use, from a random stream of its own."""

    def __init__(self, inputs: CheckInput, seed: int) -> None:
        self.inputs, self.seed = inputs, seed

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(7, *key)))

    @cached_property
    @numerical
    def _tuned(self) -> tuple[list[Piece], Weighted]:
        pairs = int(np.clip(2e8 // self.inputs.pieces[0].cost, 64, 2048))
        return tuned_sample(self.inputs.pieces, self.inputs.shares, self._rng(0), pairs)

    @cached_property
    @numerical
    def obstacle(self) -> str:
        """Why importance sampling cannot be trusted here; empty if it can."""
        drawn = self._tuned[1]
        if drawn.trustworthy():
            return ""
        return (
            f"the importance weights are too uneven ({drawn.ess:.0f} effective draws of "
            f"{2 * drawn.pairs}; tail index {drawn.pareto_k():.2f}, limit {PARETO_LIMIT})"
        )

    @cached_property
    @numerical
    def targets(self) -> list[TargetCheck]:
        return [self._target(j) for j in range(len(self.inputs.names))]

    def _target(self, j: int) -> TargetCheck:
        inputs = self.inputs
        center, se = (
            float(inputs.marginal.mean[j]),
            float(np.sqrt(inputs.marginal.covariance[j, j])),
        )
        exact = inputs.curves[j] if inputs.curves else None
        curve = exact or self._integrated(j, center + se * np.linspace(-6, 6, 241))
        offset = 0.0 if inputs.offsets is None else float(inputs.offsets[j])
        center, curve = center + offset, replace(curve, grid=curve.grid + offset)
        corrected = inputs.expansion.density(j, (curve.grid - center) / se) / se
        tv = curve.distance(_normal_density(curve.grid, center, se))
        tv_corrected = curve.distance(corrected)
        comparison = None
        if inputs.chains is not None:
            draws, (found, errors) = where_defined(inputs.chains)[..., j], curve.statistics()
            if inputs.curved([j]) and curve.long_tailed:
                errors[:2] = np.inf
            comparison = RouteComparison(
                *chain_statistics(draws), found, errors, gaussian_statistics(center, se)
            )
            if not comparison.agrees:
                tv = binned_distance(draws, center, se)
                tv_corrected = Measured.unknown(
                    "the NUTS draws disagree with the integrated density"
                )
        elif not exact and self.obstacle:
            tv = tv_corrected = Measured.unknown(f"{self.obstacle}. Fit with NUTS and check again")
        return TargetCheck(
            inputs.names[j],
            center,
            se,
            curve,
            tv,
            verdict_of(tv),
            corrected,
            tv_corrected,
            comparison,
        )

    def _integrated(self, j: int, include: Floats) -> Curve:
        inputs, (pieces, drawn), rng = self.inputs, self._tuned, self._rng(1, j)
        work = _WORK / max(len(inputs.names), 3)
        if target := inputs.curved([j]):
            return curved_density(pieces, target, drawn, rng, include, work)
        return marginal_curve(pieces, inputs.weights[j], rng, include, work)

    @cached_property
    @numerical
    def _joint(self) -> tuple[Measured, Weighted]:
        pieces, drawn = self._tuned
        return joint_distance(pieces, self.inputs.shares, drawn, self.inputs.gaussian, self._rng(2))

    @cached_property
    @numerical
    def _floor(self) -> Floor | None:
        inputs = self.inputs
        if inputs.draws is None:
            return None
        log_density = partial(log_total, inputs.pieces)
        return joint_floor(log_density, inputs.draws, inputs.gaussian, self._rng(4))

    @cached_property
    def doubt(self) -> str:
        """Why the importance sampler's view of the whole posterior is in doubt; empty if not."""
        missed = "NUTS found mass where the importance sampler did not"
        if any(each.comparison and not each.comparison.agrees for each in self.targets):
            return missed
        if self.obstacle or not self._floor:
            return self.obstacle
        found = self._joint[0]
        margin = DISAGREEMENT * np.hypot(self._floor.mcse, found.mcse)
        return missed if self._floor.value > found.value + margin else ""

    @property
    def joint(self) -> Measured:
        if self.inputs.no_joint:
            return Measured.unknown(self.inputs.no_joint)
        return self._withheld(self._floor) if self.doubt else self._joint[0]

    def _withheld(self, floor: Measured | None) -> Measured:
        """No distance over several parameters is below that of a target among them."""
        if self.inputs.draws is None:
            return Measured.unknown(self.doubt)
        return self._largest([floor] if floor else [], self.doubt)

    def _largest(self, floors: Sequence[Measured], reason: str) -> Floor:
        floors = [*floors, *(each.tv for each in self.targets)]
        best = max(floors, key=lambda each: each.value - 2 * each.mcse)
        return Floor(best.value, best.mcse, best.draws, f"only a floor, because {reason}")

    @cached_property
    def _independent(self) -> np.ndarray:
        """The targets that the earlier ones do not determine."""
        return independent_columns((self.inputs.weights @ self.inputs.gaussian.root).T)

    @cached_property
    def _curved(self) -> Targets | None:
        return self.inputs.curved(np.flatnonzero(self._independent).tolist())

    @property
    def _span(self) -> tuple[Floats, Gaussian]:
        kept = self._independent
        return self.inputs.weights[kept], self.inputs.marginal.project(np.eye(len(kept))[kept])

    @cached_property
    @numerical
    def targets_joint(self) -> Measured:
        if len(self.targets) == 1:
            return self.targets[0].tv
        functionals, gaussian = self._span
        if len(functionals) == functionals.shape[1] and not self._curved:
            return self.joint
        if self.doubt:
            return self._withheld(None)
        pieces, drawn = self._tuned
        if self._curved:
            change = Straightening(self._curved, self.inputs.gaussian)
            if not change.reaches(drawn):
                return self._largest([], "the targets are too far from linear to integrate jointly")
            pieces, functionals = list(map(change, pieces)), change.weights
            gaussian = Gaussian(gaussian.mean - change.constant, gaussian.covariance)
        return targets_distance(pieces, self.inputs.shares, functionals, gaussian, self._rng(3))

    @cached_property
    @numerical
    def moments(self) -> Moments:
        doubt, values = self.doubt, None
        if not doubt and self._curved:
            values = self._curved.value(self._joint[1].points, rough=True) - self._curved.offsets
            if not np.isfinite(values).all() or any(t.curve.long_tailed for t in self.targets):
                doubt = "a target's tails are too long for it to have a mean and a variance"
        if doubt:
            return Moments(Measured.unknown(doubt), Measured.unknown(doubt))
        return theorem_moments(self._tuned[0], self._joint[1], *self._span, values)


def _normal_density(points: Floats, center: float, se: float) -> Floats:
    return np.exp(-(((points - center) / se) ** 2) / 2) / (se * np.sqrt(2 * np.pi))
