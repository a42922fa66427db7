"""The average effect of a column, by standardisation over the model's own rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslin.arguments import one_of
from bayeslin.data import Design, changes
from bayeslin.data.quoting import tidy
from bayeslin.errors import InputError
from bayeslin.families import Family
from bayeslin.families.links import Identity, Inverse, Link, Log, Logit
from bayeslin.targets.base import Request, Target, checked_name
from bayeslin.targets.standardised import Terms, compared, effect_of
from bayeslin.terms.matrix import ModelMatrix

MAX_EFFECTS = 100
"""The most targets that one request may stand for. Each holds its own copy of the rows."""


class _Scale(NamedTuple):
    transform: Link
    of_risks: str
    of_means: str


_SCALES = {
    "difference": _Scale(Identity(), "risk difference", "mean difference"),
    "ratio": _Scale(Log(), "risk ratio", "mean ratio"),
    "odds_ratio": _Scale(Logit(), "odds ratio", ""),
}


@dataclass(frozen=True)
class Effect(Request):
    column: str
    scale: str = "difference"
    by: str | None = None
    values: tuple[Any, ...] | None = None
    name: str | None = None

    kind = "effect"

    def resolve(self, matrix: ModelMatrix, family: Family) -> list[Target]:
        design, scale = matrix.design, _SCALES[self.scale]
        check_mean(design, family, self.scale)
        column = changes.find_predictor(design, self.column)
        values, subgroups = self._values(design, column), self._subgroups(design, column)
        if (count := max(len(values) - 1, 1) * max(2 * len(subgroups) - 1, 1)) > MAX_EFFECTS:
            raise InputError(
                f"That is {count:,} effects, above the limit of {MAX_EFFECTS}. Name the values to "
                "compare with values=, or group the subgroups more coarsely."
            )
        noun = self._noun(design, family) if values else "average slope"
        changed = [f"{column}: {each} vs {values[0]}" for each in values[1:]]
        labels = changed if values and values != (0, 1) else [column]
        found = []
        for label, whole in zip(labels, compared(matrix, family, column, values), strict=True):
            name = f"{self.name or noun} ({label})"
            name = self.name if self.name and len(labels) == 1 else name
            for where, terms in self._parts(design, whole, subgroups):
                said = self._remark(design, column)
                found.append(effect_of(where + name, terms, scale.transform, repr(self), said))
                _check_varies(found[-1])
                check_absorbed(found[-1], design)
        return found

    def _values(self, design: Design, column: str) -> tuple[Any, ...]:
        """Those to compare, the reference first; none for a slope."""
        if values := self.values or changes.levels(design, column):
            return values
        if len(distinct := np.unique(design.table[column]).tolist()) == 2:
            return tuple(distinct)
        if self.scale != "difference":
            raise InputError(
                f"A ratio compares two values of {column!r}. Name them, the reference first, as "
                f"in values=({distinct[0]:g}, {distinct[-1]:g})."
            )
        return ()

    def _subgroups(self, design: Design, column: str) -> Sequence[Any]:
        if self.by is None:
            return ()
        by = tidy(self.by)
        if by == column:
            raise InputError(f"by= must be another column than {column!r}, whose effect this is.")
        if by not in changes.explanatory(design):
            raise InputError(
                f"The model knows nothing of subgroups by {by!r}. Put it in the formula, as in "
                f"{column} * C({by})."
            )
        present = set(design.table[by].unique().tolist())
        return [each for each in changes.levels(design, by) or sorted(present) if each in present]

    def _parts(
        self, design: Design, whole: Terms, subgroups: Sequence[Any]
    ) -> Iterator[tuple[str, Terms]]:
        """Each subgroup's terms, then each later one's against the first's, with a name's start."""
        if self.by is None:
            yield "", whole
            return
        by, own = tidy(self.by), []
        for level in subgroups:
            rows = (design.table[by] == level).to_numpy()
            own.append(tuple((sign, each.take(rows)) for sign, each in whole))
            yield f"{by} = {level}: ", own[-1]
        against = tuple((-sign, each) for sign, each in own[0])
        for level, terms in zip(subgroups[1:], own[1:], strict=True):
            yield f"{by} {level} vs {subgroups[0]}: ", terms + against

    def _noun(self, design: Design, family: Family) -> str:
        scale = _SCALES[self.scale]
        if not (noun := scale.of_risks if family.binary else scale.of_means):
            raise InputError(
                f'A {family.name} response has no odds. Use scale="ratio" or "difference".'
            )
        if self.scale == "ratio" and family.location and design.y.mean() <= 0:
            raise InputError(
                f"A ratio needs means above zero, and {design.response} averages "
                f'{design.y.mean():.3g}. Use scale="difference".'
            )
        return noun

    def _remark(self, design: Design, column: str) -> str:
        over = "this sample's rows"
        if design.sampling_weights is not None:
            over += f", weighted by {design.sampling_weights_column}"
        text = f"An effect is averaged over {over}, whose covariates are held fixed"
        text += ", and over the groups' distribution." if design.groups else "."
        if design.censoring:
            text += " It is the effect on the response as it would be without censoring."
        joined = ({name for each in term for name in each.columns} for term in design.parts.terms)
        if self.by is not None and not any({column, tidy(self.by)} <= each for each in joined):
            text += (
                f"\nNo term joins {column} with {self.by}, so the subgroups differ only as far as "
                "the model's other terms imply. That is no test of an interaction."
            )
        return text


def check_mean(design: Design, family: Family, scale: str) -> None:
    """Refuse a model whose link does not lead to the response's mean."""
    if not family.has_intercept:
        raise InputError(
            f"An effect compares means, and the {family.name} family models none. Use the "
            'coefficient as the target, or its ratio, as in bl.derived("exp(treated)").'
        )
    if not (family.plain or family.location or scale == "ratio"):
        raise InputError(
            f"A difference of {family.name} means rests on times that were not seen, and is not "
            'offered. For the ratio of mean times, use bl.effect(..., scale="ratio") or '
            "fit.ratios()."
        )
    if design.groups and isinstance(family.link, Inverse):
        raise InputError(
            'Under the inverse link, the mean over all groups does not exist. Use link="log".'
        )


def _check_varies(target: Target) -> None:
    if target.linear and not target.weights.any():
        raise InputError(
            f"This model fixes {target.name} at {target.in_units(np.zeros(1))[0]:g}, whatever the "
            "data. Add a term that lets it vary, such as an interaction, or leave it out."
        )


def check_absorbed(target: Target, design: Design) -> None:
    if design.absorbed and not target.linear:
        raise InputError(
            f"{target.name} depends on the absorbed effects, which are not estimated. Write them "
            "as C(...) terms or as random effects, or use the coefficient as the target."
        )


def effect(
    column: str,
    *,
    scale: str = "difference",
    by: str | None = None,
    values: Sequence[Any] | None = None,
    name: str | None = None,
) -> Effect:
    """A target that compares the mean response, had every row one value of a column or another.

    The mean is averaged over the model's own rows, whose other columns are held fixed. A row
    counts by its frequency, trials and sampling weight. With random effects, the mean is also
    averaged over the groups' distribution.

    Args:
        column: A factor gives each level against the reference, and a column of two values the
            higher against the lower. Any other column gives its average slope.
        scale: `"difference"`, `"ratio"` or `"odds_ratio"`. Ratios are reported as ratios, and
            their Gaussian is on the log scale.
        by: A column of the formula. This gives the effect in each of its subgroups, then each
            later subgroup's against the first's: a difference, or a ratio of ratios.
        values: The values to compare, the reference first.
        name: In place of the default.

    >>> import bayeslin as bl
    >>> bl.Model(
    ...     "death ~ qsmk + age", bl.datasets.load("nhefs"), family="binomial",
    ...     target=[effect("qsmk"), effect("age", scale="ratio", values=(40, 60))],
    ... ).targets
    ['risk difference (qsmk)', 'risk ratio (age: 60 vs 40)']
    """
    if not isinstance(column, str) or not isinstance(by, str | None):
        raise InputError(f"An effect's column and by= are names; got {column!r} and {by!r}.")
    chosen = None if values is None else checked_values(column, values)
    return Effect(
        column, one_of("scale of an effect", scale, _SCALES), by, chosen, checked_name(name)
    )


def checked_values(column: str, values: Any) -> tuple[Any, ...]:
    """As plain Python values, which a saved fit can hold."""
    if pd.api.types.is_list_like(values, allow_sets=False):
        plain = tuple(each.item() if isinstance(each, np.generic) else each for each in values)
        if len(plain) > 1 and all(plain.count(each) == 1 for each in plain):
            return plain
    raise InputError(f"Give {column!r} two or more values, the reference first; got {values!r}.")
