"""The description of a model: data, family, targets and priors."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import solve_triangular

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.data import Design
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.models.regression.columns import Columns
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.penalty import Penalty
from bayeslin.models.regression.prior import Prior, resolve_prior
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.space import ColumnSpace
from bayeslin.priors import PriorLike
from bayeslin.targets.named import Functionals, TargetLike, resolve_targets
from bayeslin.terms.smooth import LEARNT, Smooth, budget, build_smooths

_SPACE_ENTRIES = 1_000_000
"""Spaces are kept for reuse while together they hold fewer numbers than this."""


@dataclass(frozen=True, eq=False)
class Specification:
    """The model's columns are the linear ones, then every smooth's whole basis."""

    design: Design
    family: Family
    smooths: tuple[Smooth, ...]
    budget: int
    targets: Functionals
    prior: Prior
    sample: Sample
    """The user's data."""
    _spaces: dict[bytes, ColumnSpace] = field(default_factory=dict, repr=False)

    @classmethod
    @numerical
    def build(cls, design: Design, family: Family, target: TargetLike, prior: PriorLike) -> Self:
        _check_support(design, family)
        frequency = np.ones(len(design.y)) if design.weights is None else design.weights
        y = design.y if design.trials is None else design.y / design.trials
        sample = Sample(1, y[None], frequency[None])
        total = budget(family.events(y, sample.weights(design.trials)[0]))
        smooths = tuple(build_smooths(design, family, frequency, total))
        targets = resolve_targets(target, design, smooths)
        resolved = resolve_prior(prior, design, family)
        return cls(design, family, smooths, total, targets, resolved, sample)

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the caches faster than they would receive them."""
        state = {name: vars(self)[name] for name in self.__dataclass_fields__}
        return state | {"_spaces": {}}

    def with_smooths(self, choice: str) -> Self:
        """The same model with every smooth under another size rule or another learnt prior."""
        change: dict[str, Any] = {"prior" if choice in LEARNT else "size": choice}
        return replace(self, smooths=tuple(replace(smooth, **change) for smooth in self.smooths))

    @property
    def n_linear(self) -> int:
        return len(self.design.names)

    @property
    def n_obs(self) -> int:
        """Rows, a weighted row counting as that many."""
        return int(self.sample.frequency.sum())

    @cached_property
    def n_clusters(self) -> int:
        """0 if the rows are not clustered."""
        return 0 if self.design.clusters is None else int(self.design.clusters.max()) + 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        terms = (f"{s.label}[{k + 1}]" for s in self.smooths for k in range(s.basis.size))
        return (*self.design.names, *terms)

    @property
    def scale_names(self) -> tuple[str, ...]:
        """The free parameters' names, marked where a coefficient has taken one."""
        return tuple(
            each.name + "_" * (each.name in self.design.names) for each in self.family.free
        )

    @property
    def parameters(self) -> list[str]:
        """What a truth must set: the coefficients, the smooths, then any scale and shape."""
        return [*self.design.names, *(smooth.label for smooth in self.smooths), *self.scale_names]

    @cached_property
    def reported(self) -> Functionals:
        """The linear coefficients, then any targets that are not among them."""
        rows = dict(zip(self.design.names, np.eye(self.n_linear, len(self.names)), strict=True))
        rows.update(zip(self.targets.names, self.targets.matrix, strict=True))
        return Functionals(tuple(rows), np.array(list(rows.values())))

    def user_columns(
        self, index: Ints, x: Floats | None = None, z: tuple[Floats, ...] | None = None
    ) -> Floats:
        """Those columns in the data's units, for the model's own rows or for new ones."""
        x = self.design.x if x is None else x
        z = z or tuple(term.values for term in self.design.smooths)
        blocks = [x[:, index[index < self.n_linear]]]
        for smooth, values in zip(self.smooths, z, strict=True):
            terms = index[np.isin(index, smooth.columns(smooth.basis.size))] - smooth.start
            blocks.append(smooth.basis(values)[:, terms])
        return np.hstack(blocks)

    @cached_property
    def factor(self) -> Floats:
        """R with X = QR for the linear columns, where Q's columns have mean square one."""
        return self.design.r / np.sqrt(len(self.design.y))

    @cached_property
    def working(self) -> Floats:
        """Every column, one per row: Q, then the smooths' orthonormal bases."""
        out = np.empty((len(self.names), len(self.design.y)))
        out[: self.n_linear] = solve_triangular(
            self.factor, self.design.x.T, trans="T", check_finite=False
        )
        for smooth, term in zip(self.smooths, self.design.smooths, strict=True):
            out[smooth.start : smooth.start + smooth.basis.size] = smooth.basis(term.values).T
        return out

    def space(self, index: Ints) -> ColumnSpace:
        """The space on these columns, which must be in increasing order."""
        key = index.astype(np.intp).tobytes()
        if key not in self._spaces:
            if sum(each.columns.t.size for each in self._spaces.values()) > _SPACE_ENTRIES:
                self._spaces.clear()
            self._spaces[key] = self._new_space(index)
        return self._spaces[key]

    def _new_space(self, index: Ints) -> ColumnSpace:
        linear = index[index < self.n_linear]
        t = self.working if len(index) == len(self.names) else self.working[index]
        factor = self.factor
        if len(linear) < self.n_linear:
            rotation, factor = np.linalg.qr(factor[:, linear])
            t[: len(linear)] = rotation.T @ self.working[: self.n_linear]
        transform, m = np.eye(len(index)), len(linear)
        transform[:m, :m] = solve_triangular(factor, np.eye(m), check_finite=False)
        return ColumnSpace(index, Columns(t), transform, len(self.family.free))

    def ridge(self, space: ColumnSpace) -> Floats:
        """Unit precision on the nonlinear columns of smooths that need it to stay finite."""
        ridge = np.zeros(len(self.names))
        for smooth in self.smooths:
            if smooth.prior == "normal" or (smooth.learnt and self.family.can_separate):
                ridge[smooth.columns(smooth.basis.size)[1:]] = 1
        return np.append(ridge[space.index], np.zeros(space.n_free))

    def likelihood(self, space: ColumnSpace, sample: Sample) -> Density:
        """What the MLE maximises: the likelihood, with the smooths' fixed ridge if any."""
        guarded = tuple(
            i for i, each in enumerate(self.family.free, len(space.index)) if each.limits
        )
        return self._density(space, sample, Penalty.of_ridge(self.ridge(space), guarded))

    def posterior(self, space: ColumnSpace, sample: Sample) -> Density:
        """The likelihood times the prior, before any fallback or learnt prior."""
        names = tuple(self.names[i] for i in space.index)
        mean, sharpness = self.prior.normal_terms(names, self.family)
        penalty = Penalty.of_ridge(self.ridge(space))
        if (proper := sharpness > 0).any():
            root = sharpness[proper, None] * space.to_user()[proper]
            penalty = penalty.plus(root, (mean * sharpness)[proper])
        return self._density(space, sample, replace(penalty, jeffreys=self.prior.jeffreys))

    def _density(self, space: ColumnSpace, sample: Sample, penalty: Penalty) -> Density:
        w = sample.weights(self.design.trials)
        return Density(self.family, space.columns, self.design.offset, sample.y, w, penalty)


def _check_support(design: Design, family: Family) -> None:
    if objection := family.objection(design.y):
        raise InputError(f"{design.response} {objection}")
    outside = np.flatnonzero(family.outside(design.y, design.trials))
    if len(outside):
        first = outside[0]
        out_of = "" if design.trials is None else f" out of {design.trials[first]:g}"
        more = f" (and {len(outside) - 1:,} more)" if len(outside) > 1 else ""
        raise InputError(
            f"{design.response} must be {family.support} for the {family.name} family; row "
            f"{design.rows[first] + 1} has {design.y[first]:.10g}{out_of}{more}. {family.instead}"
        )
