"""`coverage`: how often a model's intervals hold the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bayeslin.api.models import Model
from bayeslin.arguments import checked_level, checked_seed, one_of, whole
from bayeslin.errors import InputError
from bayeslin.inference.engines import METHODS
from bayeslin.model.sieve import LEARNT, SELECTORS
from bayeslin.pages.display import Card, Displayed
from bayeslin.studies import performance
from bayeslin.studies.executor import run_batches
from bayeslin.studies.replicates import CoverageJob, stream
from bayeslin.studies.truths import Truth, fitted_truth, given_truth, resample_truth

MAX_REPLICATES = 1_000_000
MAX_SIMULATED_ROWS = 10_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Coverage(Displayed):
    """A coverage study of one model.

    Attributes:
        replicates: A row for each replicate, target and kind of interval, failures included.
    """

    replicates: pd.DataFrame
    level: float
    seed: int
    _truth: Truth

    @property
    def truth(self) -> str:
        """`fitted`, `resample` or `given`."""
        return self._truth.name

    def summary(self) -> pd.DataFrame:
        """By target and interval: `coverage` and its `mcse`, mean `width`, `bias`, and how many
        replicates `failed` to give that interval. Those count as misses."""
        table = performance.summarise(self.replicates, ["target", "interval"])
        table.insert(0, "truth", self.truth)
        return table

    def by_level(self, levels: Sequence[float] = performance.LEVELS) -> pd.DataFrame:
        """Actual coverage at each nominal level."""
        checked = [checked_level(level) for level in levels]
        return performance.by_level(self.replicates, ["target", "interval"], checked)

    def data(self, replicate: int) -> pd.DataFrame:
        """The table that this replicate was fitted to."""
        last = int(self.replicates["replicate"].max())
        return self._truth.table(
            stream(self.seed, 0, whole("replicate", replicate, least=0, most=last))
        )

    @property
    def joint(self) -> pd.Series | None:
        """For several targets, the `coverage` of their credible ellipsoid, with its `mcse`."""
        if "ellipsoid" not in self.replicates:
            return None
        hits = self.replicates.drop_duplicates("replicate")["ellipsoid"] <= self.level
        share = pd.Series({"coverage": hits.mean()})
        return pd.concat([share, performance.proportion_error(share, len(hits)).set_axis(["mcse"])])

    def _card(self) -> Card:
        each = self.replicates.drop_duplicates("replicate")
        remarks = [
            f"{count:,} replicates: {note}."
            for note, count in each["note"].value_counts().items()
            if note and count
        ]
        if (joint := self.joint) is not None:
            remarks.append(
                f"The targets' credible ellipsoid covers {joint['coverage']:.3f} (MCSE {joint['mcse']:.3f})."
            )
        if self.truth != "resample":
            remarks.append('This assumes that the model is right; truth="resample" does not.')
        shown = [
            "target",
            "interval",
            "coverage",
            "mcse",
            "width",
            "width_mcse",
            "bias",
            "bias_mcse",
            "failed",
        ]
        title = f"Coverage of {self.level * 100:g}% intervals: {len(each):,} replicates, {self.truth} truth, seed {self.seed}"
        return Card(title, self.summary()[shown], remarks)


def coverage(
    model: Model,
    truth: str | Mapping[str, Any] = "fitted",
    *,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    method: str = "fast",
    compare: Sequence[str] = (),
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Coverage:
    """Repeat the whole analysis on data sets whose truth is known.

    Args:
        truth: `"fitted"` simulates from the model at its estimate, and is blind to a wrong model.
            `"resample"` draws rows or clusters with replacement. A mapping gives a value for each
            of `model.parameters`, and a function for each smooth.
        method: `"fast"`, or `"nuts"` to sample the PyMC model for every replicate.
        compare: For a model with smooths, other size rules (as plug-in intervals) and learnt
            priors to try on the same replicates, such as `["golubev", "sobolev"]`.
        n_jobs: Worker processes; by default all cores. It changes no result.
        progress: Whether to show a bar on stderr; by default, for a long study in a terminal.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> table = bl.coverage(model, "resample", seed=1).summary().set_index("interval")
    >>> bool(table.loc["credible", "coverage"] < 0.5)
    True
    """
    if not isinstance(model, Model):
        raise InputError(f"coverage needs a Model or a PyMC model; got {type(model).__name__}.")
    count = whole("replicates", replicates, most=MAX_REPLICATES)
    level, seed = checked_level(level), checked_seed(seed)
    choices = tuple(
        one_of("choice to compare", each, (*SELECTORS, *LEARNT))
        for each in ([compare] if isinstance(compare, str) else compare)
    )
    if choices and not model.sizes:
        raise InputError("compare= tries other rules for smooths, and this formula has no s(...).")
    one_of("method", method, METHODS)
    source = _truth_of(model, truth)
    job = CoverageJob(source, seed, level, method, choices)
    rows = run_batches(job, count, job.batch_size, n_jobs=n_jobs, progress=progress)
    return Coverage(rows, level, seed, source)


def _truth_of(model: Model, truth: str | Mapping[str, Any]) -> Truth:
    if isinstance(truth, pd.Series):
        truth = truth.to_dict()
    if isinstance(truth, Mapping):
        return given_truth(_unweighted(model)._spec, truth)
    name = one_of("truth", truth, ("fitted", "resample"))
    model._solution.posterior  # noqa: B018 (a model with no posterior is refused here, with the reason)
    return (
        resample_truth(model._solution)
        if name == "resample"
        else fitted_truth(_unweighted(model)._solution)
    )


def _unweighted(model: Model) -> Model:
    """A weighted row is that many rows, and each needs a response of its own."""
    design = model._spec.design
    if design.weights is None:
        return model
    whole("The total of the weights", model._spec.n_obs, most=MAX_SIMULATED_ROWS)
    rows = design.table.index.repeat(design.weights.astype(int))
    return model.with_data(
        design.table.loc[rows].assign(**{str(design.weights_column): 1}), weights=None
    )
