"""Selectors and posteriors on the same simulated sequences."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayeslin.arguments import checked_level, checked_seed, positive, whole
from bayeslin.arrays import Floats
from bayeslin.cutoff import select
from bayeslin.cutoff.inputs import finite_numbers
from bayeslin.errors import InputError, unknown
from bayeslin.sequence.posteriors import posterior
from bayeslin.sequence.priors import PRIORS, Prior, checked_prior

SELECTORS: dict[str, dict[str, Any]] = {
    "golubev": {"rule": "golubev"},
    "golubev_depth_3": {"rule": "golubev", "depth": 3},
    "goldenshluger_lepski": {"rule": "goldenshluger_lepski"},
    "akaike": {"rule": "akaike"},
}
OPTIONS = {"rule", "depth", "h", "power"}
MAX_REPLICATES = 1_000_000
TERMS_PER_BATCH = 1_000_000

type Method = Mapping[str, Any] | Prior | str


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The outcome of `compare`.

    `replicates` has a row for each replicate and method: replicate, method, interval ("plug-in" or
    "credible"), estimate, lower, upper, size, true_value.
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
        ).groupby(rows.method, sort=False)
        means, errors = measures.mean(), measures.sem()
        errors["coverage"] = errors["coverage"].clip(1 / measures.size())  # 0 and 1 are not certain
        table = rows.groupby("method", sort=False)[["interval"]].first()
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

    Parameters
    ----------
    theta : one true sequence, or one to a row for a truth that varies between replicates.
    methods : by name, a prior or a mapping of options for `bayeslin.cutoff.select`. By default the
        three rules, Golubev's also at depth 3, and the three priors.
    replicates : 1000 by default, or the number of rows of `theta`.

    Examples
    --------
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
    truths = np.broadcast_to(truths, (count, length))

    rng, frames = np.random.default_rng(seed), []
    step = max(1, TERMS_PER_BATCH // length)
    for start in range(0, count, step):
        batch = truths[start : start + step]
        y = batch + sigma * rng.standard_normal(batch.shape)
        for name, method in chosen.items():
            labels = {"replicate": np.arange(start, start + len(batch)), "method": name}
            columns = _apply(method, y, sigma, weights, level)
            true = batch.sum(axis=1) if weights is None else batch @ np.asarray(weights, float)
            frames.append(pd.DataFrame(labels | columns | {"true_value": true}))
    table = pd.concat(frames).sort_values("replicate", kind="stable", ignore_index=True)
    return Comparison(table, level, seed)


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
    method: Mapping[str, Any] | Prior,
    y: Floats,
    sigma: float,
    weights: ArrayLike | None,
    level: float,
) -> dict[str, Any]:
    """One method's columns of the replicates' table."""
    if isinstance(method, Mapping):
        chosen = select(y, sigma, weights=weights, **method)
        kind, values = (
            "plug-in",
            np.array([chosen.estimate, *chosen.interval(level), chosen.cutoff]),
        )
    else:
        fits = (posterior(row, sigma, prior=method, weights=weights) for row in y)
        kind, values = "credible", np.array([(f.mean, *f.interval(level), f.size) for f in fits]).T
    names = "estimate", "lower", "upper", "size"
    return {"interval": kind, **dict(zip(names, values, strict=True))}
