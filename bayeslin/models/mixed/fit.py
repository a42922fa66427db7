"""The posterior of a mixed model, and all that can be asked of it."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslin.arrays import Floats, numerical
from bayeslin.errors import InputError
from bayeslin.models.mixed import doubts, stacks
from bayeslin.models.mixed.components import components
from bayeslin.models.mixed.draws import drawn_effects
from bayeslin.models.mixed.predictions import MixedDraws, predict, summarised
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.regression.fitted import idata
from bayeslin.models.regression.fitted.coefficients import Coefficients, from_draws
from bayeslin.models.regression.fitted.fit import RegressionFit
from bayeslin.models.regression.fitted.poles import Pole
from bayeslin.models.regression.solution import Solution
from bayeslin.targets import Targets
from bayeslin.targets.coefficient import coefficients

_DRAWS, _PREDICTIVE, _PREDICTIONS, _EFFECTS = 1, 2, 3, 4
"""Each use of random numbers has a stream of its own, so the order of calls changes nothing."""
MOST_EFFECT_DRAWS = 5_000_000
"""Effects times draws. Past it the draws are thinned, and `idata` leaves the effects out."""
_FEWEST_DRAWS = 400
"""Thinning stops here, where a 95% endpoint errs by 0.13 sd."""


@dataclass(frozen=True, eq=False)
class MixedFit(RegressionFit):
    """`solution` is the model without its effects, which gives the columns."""

    mixed: MixedSolution

    @cached_property
    def draws(self) -> Floats:
        """(chain, draw, parameter): the coefficients in use, the log scales, phi, and the effects
        of all factors but the leading one."""
        if self.chains:
            return self.chains.draws
        draws = self.mixed.draws(self.rng(_DRAWS), self.shape[0] * self.shape[1])
        return draws.reshape(*self.shape, -1)

    @cached_property
    def coefficients(self) -> Coefficients:
        """Its `scales` go on with phi, which an average over the groups needs."""
        theta = self.draws[..., : self.mixed.posterior.size]
        return from_draws(self.solution, theta, self.health.ess if self.health else None)

    @cached_property
    def poles(self) -> list[Pole]:
        targets, space = self.fits.targets, self.mixed.posterior.space
        return Pole.all_of(targets, space, self._plain) if targets.guards else []

    @cached_property
    def coverage_doubts(self) -> list[str]:
        return [*map(str, self.poles), *doubts.about_noise(self.mixed)]

    @property
    def remarks(self) -> list[str]:
        rows = self.groups(0.95).itertuples()
        return [
            f"{name} = {median:.3g} ({low:.3g} to {high:.3g})" for name, median, low, high in rows
        ]

    def quantiles(self, *probabilities: float) -> Floats:
        if not self.chains:
            return super().quantiles(*probabilities)
        values = self.mixed.posterior.evaluate(self.fits.targets, self.draws)
        return self.fits.targets.in_units(np.nanquantile(values, probabilities, axis=(0, 1)))

    def groups(self, level: float) -> pd.DataFrame:
        values = np.array(list(self._components.values()))
        table = summarised(values, level, pd.Index(self._components, name="parameter"))
        # With few groups an sd has a long tail, and perhaps no mean.
        return (
            table.assign(mean=np.median(values, axis=1))
            .rename(columns={"mean": "median"})
            .drop(columns="sd")
        )

    def group_effects(self, level: float) -> pd.DataFrame:
        tables = []
        for term, effects in zip(self.mixed.spec.design.groups, self._drawn.effects, strict=True):
            index = pd.MultiIndex.from_product(
                [[term.factor], term.names, pd.Index(term.levels, dtype=object)],
                names=["factor", "term", "group"],
            )
            table = summarised(effects.reshape(len(index), -1), level, index)
            rows = np.bincount(term.codes, self.mixed.spec.sample.frequency[0]).astype(int)
            tables.append(table.assign(rows=np.tile(rows, len(term.names))))
        table = pd.concat(tables).sort_index(
            level=["factor", "term"], sort_remaining=False, kind="stable"
        )
        table.attrs["mcse"] = self._error
        return table

    def predict(self, data: Any, kind: str, level: float, groups: str = "own") -> pd.DataFrame:
        table = predict(self._drawn, data, kind, groups, level, self.rng(_PREDICTIONS))
        table.attrs["mcse"] = self._error
        return table

    @cached_property
    def idata(self) -> Any:
        """A regression's, with `groups`, `phi`, and each factor's `effects` and standard `z`."""
        spec, posterior, grouped = self.mixed.spec, self.mixed.posterior, self.mixed.grouped
        linear = Targets.of(coefficients(spec.matrix, spec.design.names))
        bare = Solution(replace(spec, targets=linear), self.solution.sizing)
        tree = idata.to_datatree(bare, self._plain, self.chains.stats if self.chains else None)
        added: dict[str, tuple[Floats, dict[str, Any]]] = {
            "phi": (self._parts[2], {"phi_dim_0": range(grouped.size)}),
            "groups": (
                np.array([self._components[name] for name in grouped.names]),
                {"group_parameter": list(grouped.names)},
            ),
        }
        if derived := spec.reported.take(range(spec.matrix.n_linear, len(spec.reported))):
            values = derived.in_units(posterior.evaluate(derived, self._flat)).T
            added["target"] = values, {"target_name": list(derived.names)}
        if self._thinning == 1:
            added |= self._effect_variables()
        data = tree["posterior"].to_dataset()
        for name, (values, coords) in added.items():
            shaped = values.reshape(*values.shape[:-1], *self.shape)
            data[name] = ("chain", "draw", *coords), np.moveaxis(shaped, (-2, -1), (0, 1))
            data = data.assign_coords(coords)
        tree["posterior"] = data
        return tree

    def log_likelihood(self) -> Any:
        return idata.log_likelihood(self.solution, self._plain, self._row_effects())

    def posterior_predictive(self) -> Any:
        rng = self.rng(_PREDICTIVE)
        return idata.posterior_predictive(self.solution, self._plain, rng, self._row_effects())

    @property
    def _plain(self) -> Floats:
        """The draws that a regression would have."""
        return self.draws[..., : self.mixed.posterior.space.size]

    @property
    def _flat(self) -> Floats:
        return self.draws.reshape(-1, self.draws.shape[-1])

    @cached_property
    def _parts(self) -> list[Floats]:
        """The coefficients, the log scales and phi, with the draws last."""
        posterior = self.mixed.posterior
        ends = posterior.space.columns.p, posterior.space.size, posterior.size
        return np.split(self._flat.T, ends)[:3]

    @cached_property
    @numerical
    def _components(self) -> dict[str, Floats]:
        _, s, phi = self._parts
        return components(self.mixed, s, self.mixed.grouped.entries(phi))

    @property
    def _thinning(self) -> int:
        count, effects = len(self._flat), sum(each.size for each in self.mixed.grouped.factors)
        return max(min(-(-count * effects // MOST_EFFECT_DRAWS), count // _FEWEST_DRAWS), 1)

    @property
    def _error(self) -> float:
        """Of a 95% endpoint among the draws that have effects, in posterior sds."""
        return max(self.coefficients.error, 2.67 / float(np.sqrt(self._drawn.beta.shape[1])))

    @cached_property
    @numerical
    def _working_effects(self) -> list[Floats]:
        draws, space = self._flat[:: self._thinning].copy(), self.mixed.posterior.space
        draws[:, : space.size] = np.linalg.solve(space.to_user(), draws[:, : space.size].T).T
        return drawn_effects(self.mixed.own.batch, draws, self.rng(_EFFECTS))

    @cached_property
    def _drawn(self) -> MixedDraws:
        grouped, groupings = self.mixed.grouped, self.mixed.spec.design.groups
        columns = [
            column
            for factor, effects in zip(grouped.factors, self._working_effects, strict=True)
            for column in np.tensordot(grouped.basis[factor.span, factor.span], effects, 1)
        ]
        by_term = {i: np.array([columns.pop(0) for _ in groupings[i].names]) for i in grouped.terms}
        beta, s, phi = (each[:, :: self._thinning] for each in self._parts)
        effects = [by_term[i] for i in range(len(groupings))]
        return MixedDraws(self.mixed, beta, s, grouped.entries(phi), effects)

    def _effect_variables(self) -> dict[str, tuple[Floats, dict[str, Any]]]:
        grouped, drawn = self.mixed.grouped, self._drawn
        out: dict[str, tuple[Floats, dict[str, Any]]] = {}
        root = grouped.root(drawn.entries) * self.mixed.own.batch.sigma(drawn.s)
        for f, (factor, effects) in enumerate(
            zip(grouped.factors, self._working_effects, strict=True)
        ):
            # ArviZ and NetCDF take few characters in a name.
            name = re.sub(r"\W", "_", factor.name)
            name += f"_{f}" * (f"effects_{name}" in out)
            terms = [column for column, _ in grouped.columns[factor.span]]
            coords = {f"{name}_term": terms, f"{name}_group": list(map(str, factor.levels))}
            own = grouped.basis[factor.span, factor.span]
            out[f"effects_{name}"] = np.tensordot(own, effects, 1), coords
            z = stacks.forward(root[factor.span, factor.span], effects)
            out[f"z_{f}"] = z, {f"z_{f}_dim_{i}": range(size) for i, size in enumerate(z.shape[:2])}
        return out

    def _row_effects(self) -> Floats:
        """(chain, draw, row)."""
        if self._thinning > 1 or len(self._flat) * self.mixed.spec.n_obs > idata.MAX_POINTWISE:
            raise InputError(
                f"A value for every draw and row needs at most {MOST_EFFECT_DRAWS:,} draws of "
                f"effects and {idata.MAX_POINTWISE:,} values. Fit with fewer draws."
            )
        design, drawn = self.mixed.spec.design, self._drawn
        eta = drawn.predictor(np.zeros((len(design.y), len(drawn.beta))), None, design.groups)
        return eta.T.reshape(*self.shape, -1)
