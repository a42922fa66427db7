"""Posteriors for the problem that `bayeslin.cutoff` solves by selection, and their comparison."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin.arguments import checked_level, checked_seed, positive, whole
from bayeslin.arrays import Floats
from bayeslin.cutoff import select
from bayeslin.cutoff.clock import Clock
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.errors import InputError, unknown
from bayeslin.inference.streams import replicate_of
from bayeslin.models.sequence.posteriors import SequencePosterior, posterior
from bayeslin.models.sequence.priors import (
    PRIORS,
    Prior,
    RandomTruncation,
    Sobolev,
    Truncated,
    checked_prior,
)
from bayeslin.studies.executor import MAX_REPLICATES, Runner
from bayeslin.studies.jobs import Columns, Job, Trial
from bayeslin.studies.methods import columns_of, interval_row, selection_row

__all__ = [
    "Comparison",
    "RandomTruncation",
    "SequencePosterior",
    "Sobolev",
    "Truncated",
    "compare",
    "posterior",
]

SELECTORS: dict[str, dict[str, Any]] = {
    "golubev": {"rule": "golubev"},
    "golubev_depth_3": {"rule": "golubev", "depth": 3},
    "goldenshluger_lepski": {"rule": "goldenshluger_lepski"},
    "akaike": {"rule": "akaike"},
}
OPTIONS = {"rule", "depth", "h", "power"}
TERMS_PER_BATCH, _LARGEST_BATCH = 1_000_000, 256
_TARGET = "sum"

type Method = Mapping[str, Any] | Prior | str


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The outcome of `compare`.

    `replicates` has a row for each replicate and method: replicate, method, interval ("plug-in" or
    "credible"), estimate, lower, upper, size, true_value, and a study's other columns.
    """

    replicates: pd.DataFrame
    level: float
    seed: int

    def summary(self) -> pd.DataFrame:
        """By method: risk (mean absolute error), coverage and width, each with its MCSE."""
        rows = self.replicates
        measures = pd.DataFrame(
            {
                "risk": (rows.estimate - rows.true_value).abs(),
                "coverage": rows.true_value.between(rows.lower, rows.upper),
                "width": rows.upper - rows.lower,
            }
        ).groupby(rows.method.astype(str), sort=False)
        means, errors = measures.mean(), measures.sem()
        errors["coverage"] = errors["coverage"].clip(1 / measures.size())  # 0 and 1 are not certain
        table = rows[["method", "interval"]].astype(str).groupby("method", sort=False).first()
        for name in means:
            table[name], table[f"{name}_mcse"] = means[name], errors[name]
        return table

    def _title(self) -> str:
        count = self.replicates.replicate.nunique()
        return f"{100 * self.level:g}% intervals over {count:,} replicates (seed {self.seed})"

    def __repr__(self) -> str:
        return f"{self._title()}\n{self.summary().to_string(float_format='{:.3g}'.format)}"

    def _repr_html_(self) -> str:
        return f"<p>{self._title()}</p>{self.summary().to_html(float_format='{:.3g}'.format)}"


def compare(
    theta: ArrayLike,
    sigma: float,
    *,
    methods: Mapping[str, Method] | None = None,
    weights: ArrayLike | None = None,
    replicates: int | None = None,
    level: float = 0.95,
    seed: int | None = None,
) -> Comparison:
    """Risk, coverage and width of selectors and posteriors, when the true terms are `theta`.

    Each replicate adds noise of sd `sigma` to `theta`, and every method sees the same replicates.

    Args:
        theta: One true sequence, or one to a row for a truth that varies between replicates.
        methods: By name, a prior or a mapping of options for `bayeslin.cutoff.select`. By default
            the three rules, Golubev's also at depth 3, and the three priors.
        replicates: 1000 by default, or the number of rows of `theta`.

    >>> methods = {"deep": {"depth": None}, "smooth": "sobolev"}
    >>> result = compare(50 / np.arange(1, 101) ** 2, 1.0, methods=methods, replicates=20, seed=1)
    >>> result.summary().interval.tolist()
    ['plug-in', 'credible']
    """
    truths = finite_numbers("theta", theta)
    sigma, level, seed = positive("sigma", sigma), checked_level(level), checked_seed(seed)
    chosen = _checked_methods(SELECTORS | PRIORS if methods is None else methods)
    if replicates is None:
        replicates = len(truths) if truths.ndim == 2 else 1000
    count, length = whole("replicates", replicates, least=2, most=MAX_REPLICATES), truths.shape[-1]
    if truths.ndim == 2 and len(truths) != count:
        raise InputError(f"theta has {len(truths)} rows, but replicates is {count}. Leave it out.")
    size = min(max(1, TERMS_PER_BATCH // length), _LARGEST_BATCH)
    Clock.of(length, weights)  # refuses bad weights before any replicate is run
    source = _Noisy(np.atleast_2d(truths), sigma, np.array(1.0 if weights is None else weights))
    ready = {name: partial(_apply, method, sigma, weights) for name, method in chosen.items()}
    job = Job(source, ready, seed, level, size)
    rows = Runner.checked(count, seed).run([job], dict).drop(columns="cell")
    intervals = rows["interval"].cat.rename_categories({"plug_in": "plug-in"})
    return Comparison(
        rows.assign(interval=intervals).rename(columns={"sieve_size": "size"}), level, seed
    )


@dataclass(frozen=True, eq=False)
class _Noisy:
    """The true sequences in turn, each with fresh noise."""

    truths: Floats
    sigma: float
    weights: Floats
    name = "sequence"

    def draw(self, rngs: Sequence[np.random.Generator]) -> tuple[Floats, dict[str, Floats]]:
        truths = self.truths[[replicate_of(rng) % len(self.truths) for rng in rngs]]
        noise = np.array([rng.standard_normal(truths.shape[1]) for rng in rngs])
        return truths + self.sigma * noise, {_TARGET: (truths * self.weights).sum(axis=1)}

    def table(self, rng: np.random.Generator) -> Floats:
        return self.draw([rng])[0][0]


def _checked_methods(methods: Mapping[str, Method]) -> dict[str, Mapping[str, Any] | Prior]:
    if not isinstance(methods, Mapping) or not methods:
        raise InputError(
            'methods must map names to priors or options, as in {"deep": {"depth": 3}, '
            f'"smooth": "sobolev"}}; got {methods!r}.'
        )
    checked: dict[str, Mapping[str, Any] | Prior] = {}
    for name, method in methods.items():
        if isinstance(method, Mapping) and (strange := method.keys() - OPTIONS):
            raise unknown("selector option", strange.pop(), sorted(OPTIONS))
        checked[name] = method if isinstance(method, Mapping) else checked_prior(method)
    return checked


def _apply(
    method: Mapping[str, Any] | Prior, sigma: float, weights: ArrayLike | None, trial: Trial
) -> Columns:
    true, level = trial.truth[_TARGET], trial.level
    if isinstance(method, Mapping):
        chosen = select(trial.data, sigma, weights=weights, **method)
        columns = selection_row(chosen, _TARGET, true, level)._asdict()
    else:
        fits = (posterior(y, sigma, prior=method, weights=weights) for y in trial.data)
        rows = [interval_row(f, _TARGET, t, level, False) for f, t in zip(fits, true, strict=True)]
        columns = columns_of(rows)
    del columns["tv"], columns["endpoint_mcse"]
    return columns | {"replicate": trial.replicates}
