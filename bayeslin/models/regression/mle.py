"""The maximum-likelihood estimate of the user's data, as tables."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayeslin.arrays import numerical
from bayeslin.errors import InputError
from bayeslin.models.regression import doubts
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.solution import Solution


@dataclass(frozen=True, eq=False)
class MleFigures:
    table: pd.DataFrame
    scales: dict[str, float]
    dispersion: float
    information: pd.DataFrame
    efficient_information: pd.DataFrame
    doubts: list[str]
    groups: dict[str, float] = field(default_factory=dict)
    """Of random effects: their sds and correlations, any scale, and intraclass correlations."""


@numerical
def mle_figures(solution: Solution) -> MleFigures:
    spec, estimate = solution.spec, solution.estimate
    if not estimate.mode.found[0] and not solution.separated:
        raise InputError(
            f"The likelihood of {spec.design.response} has no maximum that Newton's method can "
            "find. Check that the response is not computed from the predictors, and that there "
            "are more rows than parameters."
        )
    return MleFigures(
        _table(solution),
        _scales(estimate),
        float(estimate.dispersion()[0]),
        _information(estimate),
        _efficient_information(estimate),
        [*doubts.about_estimate(solution), *doubts.about_noise(solution)],
    )


def _table(solution: Solution) -> pd.DataFrame:
    reported, own = solution.spec.reported, solution.own
    centre = solution.estimate.refined(reported).astype(float)[None]
    values = reported.in_units(centre)[0]
    slopes = np.where([bool(each.scale) for each in reported.members], values, 1)  # those of exp
    errors = {"se": own.errors(reported).se, "robust_se": solution.estimate.robust_se(reported)}
    columns = {"estimate": values} | {name: se[0] * slopes for name, se in errors.items()}
    return pd.DataFrame(columns, pd.Index(reported.names, name="coefficient"))


def _scales(estimate: Estimate) -> dict[str, float]:
    spec, logs = estimate.spec, estimate.density.scales(estimate.mode.point)[0]
    limits = np.where(estimate.at_boundary()[0], np.sign(logs) * np.inf, logs)
    named = zip(spec.scale_names, spec.family.free, limits, strict=True)
    return {name: float(each.value(s)) for name, each, s in named}


def _information(estimate: Estimate) -> pd.DataFrame:
    spec, inverse = estimate.spec, np.linalg.inv(estimate.space.to_user())
    names = [spec.matrix.names[i] for i in estimate.space.index]
    names += [f"log_{name}" for name in spec.scale_names]
    return pd.DataFrame(inverse.T @ estimate.mode.information[0] @ inverse, names, names)


def _efficient_information(estimate: Estimate) -> pd.DataFrame:
    targets = estimate.spec.targets
    covariance = estimate.gaussian.take(0).project(estimate.gradients(targets)[0]).covariance
    units = np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    information = np.linalg.pinv(np.nan_to_num(covariance / units), hermitian=True) / units
    exists = estimate.exists(targets)[0]
    return pd.DataFrame(information * np.outer(exists, exists), targets.names, targets.names)
