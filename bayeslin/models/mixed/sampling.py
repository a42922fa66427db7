"""Sampling a mixed model's PyMC model with nutpie."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from bayeslin.arrays import Floats
from bayeslin.inference.effort import Effort
from bayeslin.inference.gaussian import Gaussian, cholesky
from bayeslin.inference.nuts import SHORT_STEPS, Chains, run_nuts
from bayeslin.inference.waiting import waiting
from bayeslin.models.mixed.batch import Batch
from bayeslin.models.mixed.density import MixedDensity
from bayeslin.models.mixed.prior import GroupPrior
from bayeslin.models.mixed.structure import Cases
from bayeslin.models.regression.sampling import compiled, natively
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.models.regression.specification import Specification

_FUNNEL_STEPS = 0.95
"""The acceptance rate with several factors, since only the leading one's funnel is removed."""
_COMPILING, _GRADIENTS, _NANOSECONDS = 15, 50, 25
"""For an expected time: seconds to compile, gradients to a draw, and the cost of a row in one."""


@dataclass(frozen=True, eq=False)
class Sampler:
    """Of one member. `moments` are theta's, and set only the sampler's coordinates."""

    spec: Specification
    space: ColumnSpace
    density: MixedDensity
    member: int
    moments: Gaussian

    def graph(self, data: dict[str, np.ndarray] | None = None) -> Any:
        """By default in its plain form."""
        from bayeslin.models.mixed.graph import build_graph

        names = [self.spec.matrix.names[i] for i in self.space.index]
        return build_graph(self.spec.family, self._prior, data or self._data(), names)

    @waiting("Sampling with NUTS")
    def sample(self, rng: np.random.Generator, effort: Effort) -> Chains:
        """Draws of the user's coefficients, the log scales, phi, and the dense vector's effects."""

        data, family, prior = self._data() | self._tangent(), self.spec.family, self.density.prior
        form = (
            (family.name, family.link.name, tuple(family.known.items())),
            (
                prior.grouped.blocks,
                prior.grouped.basis.tobytes() if prior.sds or prior.correlations else None,
                str(prior.sds),
                str(prior.correlations),
            ),
            tuple((name, value.shape) for name, value in data.items()),
            tuple(each.count for each in self._batch.structure.grouped.factors),
        )
        model = compiled((__name__, form), lambda: natively(self.graph(data)), data)
        acceptance = _FUNNEL_STEPS if "follows" in data else SHORT_STEPS
        return run_nuts(model, rng, effort, acceptance, self._read)

    @cached_property
    def _batch(self) -> Batch:
        return self.density.batch.alone(self.member)

    @property
    def _prior(self) -> GroupPrior:
        return replace(self.density.prior, grouped=self._batch.structure.grouped)

    def _read(self, drawn: Any) -> Floats:
        beta, batch = drawn["beta"].values, self.density.batch
        s = drawn["log_scale"].values if batch.family.free else beta[..., :0]
        sigma = batch.sigma(np.moveaxis(s, -1, 0))[..., None]
        others = range(1, len(batch.structure.grouped.factors))
        effects = (sigma * drawn[f"z_{f}"].values.reshape(*beta.shape[:2], -1) for f in others)
        return np.dstack([beta, s, drawn["phi"].values, *effects])

    def _tangent(self) -> dict[str, np.ndarray]:
        """The likelihood as a quadratic about the posterior's centre, in the user's units."""
        batch, (mean, transform) = self._batch, (self.moments.mean[:, None], self.space.transform)
        structure, r = batch.structure, batch.structure.effects
        beta, s, phi = np.split(mean, [structure.columns.p, self.space.size])
        cases = Cases(batch.members, s, structure.grouped.entries(phi))
        block = batch.block(cases, np.vstack([np.zeros((r, 1)), beta]))
        tangent, eta = batch.tangent(block)
        to_working = block_diag(np.eye(r), np.linalg.inv(transform))
        data = {
            "own": tangent.own[..., 0],
            "cross": to_working.T @ tangent.cross[..., 0],
            "pull": tangent.pull[..., 0],
        }
        if r:  # the coefficients' mode moves with the other factors' effects, and so do they
            gram = block.reduced(tangent, eta)[..., 0]
            gram[r:, r:] += self.density.ridge.rows.T @ self.density.ridge.rows
            data["follows"] = -transform @ np.linalg.solve(gram[r:, r:], gram[r:, :r])
        return {name: np.array(value, order="C") for name, value in data.items()}

    def _data(self) -> dict[str, np.ndarray]:
        """In the user's units."""
        batch, ridge, transform = self._batch, self.density.ridge, self.space.transform
        structure, mean, p = batch.structure, self.moments.mean, self.space.columns.p
        trials = self.spec.design.trials
        rows = structure.rows
        data: dict[str, np.ndarray] = {
            "design": self.spec.matrix.user_columns(self.space.index)[rows],
            "offset": structure.offset,
            "response": batch.y[:, 0] if trials is None else np.round(batch.y[:, 0] * trials[rows]),
            "information": self.density.batch.information[:, self.member],
        }
        if trials is not None:
            data["trials"] = trials[rows].astype(np.int64)
        if ((frequency := self.spec.sample.frequency[0, rows]) != 1).any():
            data["frequency"] = frequency
        for f, factor in enumerate(structure.grouped.factors):
            data[f"group_{f}"], data[f"columns_{f}"] = factor.codes.astype(np.int64), factor.x
        parts = {
            "": slice(p),
            "scale_": slice(p, self.space.size),
            "phi_": slice(self.space.size, None),
        }
        for name, at in parts.items():
            if len(mean[at]):
                root = cholesky(self.moments.covariance[at, at])
                data[f"{name}centre"], data[f"{name}root"] = mean[at], root
        data["centre"], data["root"] = transform @ data["centre"], transform @ data["root"]
        if self.space.n_free:
            data["scale_mean"], data["scale_sharpness"] = self.density.scale_prior
        if len(ridge.rows):
            data["prior_root"] = ridge.rows @ np.linalg.inv(transform)
            data["prior_centre"] = ridge.centre
        return {name: np.array(value, order="C") for name, value in data.items()}


def expected_seconds(batch: Batch, effort: Effort) -> float:
    """Of NUTS on one core, to within a factor of a few."""
    structure = batch.structure
    width = 1 + structure.columns.p / 20 + len(structure.grouped.columns) / 5
    gradients = _GRADIENTS * effort.chains * (effort.tune + effort.draws)
    return _COMPILING + gradients * structure.columns.n * width * _NANOSECONDS / 1e9
