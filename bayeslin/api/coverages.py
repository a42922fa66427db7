"""`coverage`: how often a model's intervals hold the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.arguments import checked_level, one_of, whole
from bayeslin.errors import InputError
from bayeslin.files import PathLike
from bayeslin.models.regression.engines import METHODS
from bayeslin.models.regression.sources import (
    Tabulated,
    Truth,
    fitted_truth,
    given_truth,
    resample_truth,
)
from bayeslin.pages.display import Card, Displayed
from bayeslin.studies import performance
from bayeslin.studies.executor import MAX_REPLICATES, Runner
from bayeslin.studies.fingerprints import model_settings
from bayeslin.studies.replicates import CoverageJob, stream
from bayeslin.studies.rows import check_size
from bayeslin.terms.smooth import LEARNT, SELECTORS

if TYPE_CHECKING:
    import pymc

__all__ = ["MAX_REPLICATES", "Coverage", "coverage"]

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
        count = self.replicates["replicate"].nunique()
        remarks = performance.remarks(self.replicates, ["replicate"])
        if (joint := self.joint) is not None:
            remarks.append(
                f"The targets' credible ellipsoid covers {joint['coverage']:.3f} "
                f"(MCSE {joint['mcse']:.3f})."
            )
        if self.truth != "resample":
            remarks.append("This study assumes that the model is right.")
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
        title = (
            f"Coverage of {self.level * 100:g}% intervals: {count:,} replicates, "
            f"{self.truth} truth, seed {self.seed}"
        )
        return Card(title, self.summary()[shown], remarks)


def coverage(
    model: "Model | Fit | pymc.Model",
    truth: str | Mapping[str, Any] = "fitted",
    *,
    target: Any = None,
    replicates: int = 1000,
    level: float = 0.95,
    seed: int | None = None,
    method: str = "fast",
    compare: Sequence[str] = (),
    n_jobs: int | None = None,
    checkpoint: PathLike | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Coverage:
    """Repeat the whole analysis on data sets whose truth is known.

    Args:
        truth: `"fitted"` simulates from the model at its estimate, and is blind to a wrong model.
            `"resample"` draws rows or clusters with replacement. A mapping gives a value for each
            of `model.parameters`, and a function for each smooth.
        target: The variables of a PyMC model to study; for a `Model`, other targets than its own.
        method: `"fast"`, or `"nuts"` to sample the PyMC model for every replicate.
        compare: For a model with smooths, other size rules (as plug-in intervals) and learnt
            priors to try on the same replicates, such as `["golubev", "sobolev"]`.
        n_jobs: The most processes to use; by default all cores. It changes no result.
        checkpoint: A folder that keeps finished replicates, so that a rerun resumes or extends.
        client: A Dask client, to run on its cluster.
        progress: Whether to show a bar on stderr; by default, for a long study in a terminal.

    >>> import bayeslin as bl
    >>> model = bl.Model("foodexp ~ income", bl.datasets.load("engel"))
    >>> table = bl.coverage(model, "resample", seed=1).summary().set_index("interval")
    >>> bool(table.loc["credible", "coverage"] < 0.5)
    True
    """
    model = model.model if isinstance(model, Fit) else model
    runner = Runner.checked(replicates, seed, n_jobs, progress, checkpoint, client)
    level = checked_level(level)
    one_of("method", method, METHODS)
    choices = tuple(
        dict.fromkeys(
            one_of("choice to compare", each, (*SELECTORS, *LEARNT))
            for each in ([compare] if isinstance(compare, str) else compare)
        )
    )
    if choices and not (isinstance(model, Model) and model.sizes):
        raise InputError("compare= tries other rules for smooths, and this model has no s(...).")
    common = {"kind": "coverage", "level": level, "method": method}
    job: Any
    if isinstance(model, Model):
        if target is not None:
            model = model.with_data(model.data, target=target)
        kinds = 3 + (not model._spec.family.location) + len(choices)
        check_size(runner.replicates * len(model.targets) * kinds)
        job = CoverageJob(_truth_of(model, truth), runner.seed, level, method, choices)
        given = truth if isinstance(truth, str) else sorted(dict(truth).items())
        own = model_identity(model) | {"truth": given, "compare": choices}
        rows = runner.run([job], lambda: common | own)
    else:
        from bayeslin.api.pymc_models import is_pymc_model, pymc_job

        if not is_pymc_model(model):
            raise InputError(f"coverage needs a Model or a PyMC model; got {type(model).__name__}.")
        job = pymc_job(model, truth, target, runner.seed, level, method)
        rows = runner.run([job], lambda: common | {"model, data or truth": [job.fingerprint()]})
    return Coverage(rows.drop(columns="cell"), level, runner.seed, job.truth)


def model_identity(model: Model) -> dict[str, Any]:
    """What a checkpoint compares of a model."""
    return {"model": model_settings(model._spec), "data": model._spec.design.table}


def _truth_of(model: Model, truth: str | Mapping[str, Any]) -> Truth:
    if isinstance(truth, pd.Series):
        truth = truth.to_dict()
    if not isinstance(truth, Mapping):
        one_of("truth", truth, ("fitted", "resample"))
        _ = model._solution.posterior  # a model that has none is refused here, with the reason
        if truth == "resample":
            return resample_truth(model._solution)
    spec, design = model._spec, model._spec.design
    binary = spec.family.binary and design.trials is None and not spec.smooths
    source = model if binary else unweighted(model)
    found = (
        given_truth(source._spec, truth)
        if isinstance(truth, Mapping)
        else fitted_truth(source._solution)
    )
    if not binary or design.weights is None:
        return found
    rows = np.arange(len(design.y))
    both = design.with_response(np.repeat([0.0, 1.0], len(rows)), np.tile(rows, 2))
    return Tabulated(found.name, model.with_data(both)._spec, found.values, found.predictor)


def unweighted(model: Model) -> Model:
    """A weighted row is that many rows, and each needs a response of its own."""
    design = model._spec.design
    if design.weights is None:
        return model
    whole("The total of the weights", model._spec.n_obs, most=MAX_SIMULATED_ROWS)
    rows = design.table.index.repeat(design.weights.astype(int))
    return model.with_data(design.table.loc[rows].assign(**{str(design.weights_column): 1}))
