"""The description of a model: data, family, targets and priors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import null_space

from bayeslin.arrays import Floats, numerical
from bayeslin.data import Design
from bayeslin.data.limits import check_total
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.models.regression.bound import density_of
from bayeslin.models.regression.density import Density
from bayeslin.models.regression.penalty import Matching, Penalty
from bayeslin.models.regression.prior import Prior, resolve_prior
from bayeslin.models.regression.sample import Sample, form_of
from bayeslin.models.regression.space import ColumnSpace, Spaces
from bayeslin.priors import PriorLike
from bayeslin.targets import TargetLike, Targets, resolve_targets
from bayeslin.targets.coefficient import coefficients
from bayeslin.terms.matrix import ModelMatrix
from bayeslin.terms.smooth import LEARNT, Smooth, budget, build_smooths


@dataclass(frozen=True, eq=False)
class Specification:
    """What the user asked for. It holds no estimate, and makes no choice from the response."""

    matrix: ModelMatrix
    family: Family
    budget: int
    """The most columns that all smooths together may take."""
    targets: Targets
    prior: Prior
    sample: Sample
    """The user's data."""

    @classmethod
    @numerical
    def build(cls, design: Design, family: Family, target: TargetLike, prior: PriorLike) -> Self:
        _check_support(design, family)
        family, sample = family.suited_to(form_of(design)), Sample.of(design)
        check_total(family.total(sample.y[0], sample.w[0]))
        frequency = sample.frequency[0]
        total = budget(family.given(sample.responses).events(sample.y[0], sample.w[0]))
        matrix = ModelMatrix(design, tuple(build_smooths(design, family, frequency, total)))
        targets = resolve_targets(target, matrix, family)
        resolved = resolve_prior(prior, design, family)
        if resolved.matching:
            _check_matched(targets)
        return cls(matrix, family, total, targets, resolved, sample)

    def __getstate__(self) -> dict[str, Any]:
        """Workers rebuild the caches faster than they would receive them."""
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    @property
    def design(self) -> Design:
        return self.matrix.design

    @property
    def smooths(self) -> tuple[Smooth, ...]:
        return self.matrix.smooths

    def with_smooths(self, choice: str) -> Self:
        """The same model with every smooth under another size rule or another learnt prior."""
        change: dict[str, Any] = {"prior" if choice in LEARNT else "size": choice}
        smooths = tuple(replace(smooth, **change) for smooth in self.smooths)
        return replace(self, matrix=ModelMatrix(self.design, smooths))

    @property
    def n_obs(self) -> int:
        """Rows, a weighted row counting as that many."""
        return int(self.sample.frequency.sum())

    @cached_property
    def n_clusters(self) -> int:
        """0 if the rows are not clustered."""
        return 0 if self.design.clusters is None else int(self.design.clusters.max()) + 1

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
    def reported(self) -> Targets:
        """The linear coefficients, then any targets that are not among them."""
        return Targets.of([*coefficients(self.matrix, self.design.names), *self.targets.members])

    @cached_property
    def space(self) -> Spaces:
        """Call it with the columns to use."""
        return Spaces(self.matrix, len(self.family.free))

    def ridge(self, space: ColumnSpace) -> Floats:
        """Unit precision on the nonlinear columns of smooths that need it to stay finite."""
        ridge = np.zeros(len(self.matrix.names))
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
        names = tuple(self.matrix.names[i] for i in space.index)
        mean, sharpness = self.prior.normal_terms(names, self.family)
        penalty = Penalty.of_ridge(self.ridge(space))
        if (proper := sharpness > 0).any():
            root = sharpness[proper, None] * space.to_user()[proper]
            penalty = penalty.plus(root, (mean * sharpness)[proper])
        if self.prior.matching and self.prior.jeffreys:
            p = space.columns.p
            nuisance = null_space(space.project(self.targets.weights)[:, :p])
            penalty = replace(penalty, matching=Matching(nuisance, self.ridge(space)[:p]))
        return self._density(space, sample, replace(penalty, jeffreys=self.prior.jeffreys))

    def _density(self, space: ColumnSpace, sample: Sample, penalty: Penalty) -> Density:
        return density_of(self.family, space.columns, self.design.offset, sample, penalty)


def _check_matched(targets: Targets) -> None:
    if len(targets) > 1:
        raise InputError(
            f'prior="matching" differs from target to target, and this model has {len(targets)}. '
            f"Name one, as in target={targets.names[0]!r}. model.intervals() serves them all."
        )
    if not targets.linear:
        raise InputError(
            f'prior="matching" needs a linear target, and {targets.names[0]} is not one. Leave '
            "prior unset: model.intervals() gives its matched interval."
        )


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
