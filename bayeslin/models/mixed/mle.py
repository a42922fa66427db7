"""The maximum of the marginal likelihood of the user's data, as tables."""

import numpy as np
import pandas as pd

from bayeslin.arrays import numerical
from bayeslin.errors import InputError
from bayeslin.intervals.base import Interval
from bayeslin.models.mixed import doubts
from bayeslin.models.mixed.components import components
from bayeslin.models.mixed.solution import MixedSolution
from bayeslin.models.regression.mle import MleFigures


@numerical
def mle_figures(solution: MixedSolution) -> MleFigures:
    spec, own, best = solution.spec, solution.own, solution.own.maximum
    if not own.found[0]:
        raise InputError(
            f"The likelihood of {spec.design.response} has no maximum: it keeps rising as the "
            "groups' sd grows beside the noise. Check that the response varies within groups. If "
            "it hardly does, keep one row a group and drop the random effect."
        )
    errors, reported = own.errors(spec.reported), spec.reported
    model, robust = (
        Interval(errors.estimate, se, *[errors.estimate] * 3).in_units(reported)
        for se in (errors.se, own.jackknife(reported).se)
    )
    columns = {"estimate": model.estimate[0], "se": model.scale[0], "robust_se": robust.scale[0]}
    s = np.where(best.shape_at_limit, np.sign(best.s) * np.inf, best.s)
    found = components(solution, s, best.cases.entries * ~best.at_zero)
    groups = {name: float(value[0]) for name, value in found.items()}
    return MleFigures(
        table=pd.DataFrame(columns, pd.Index(reported.names, name="coefficient")),
        scales={name: groups[name] for name in spec.scale_names},
        dispersion=float(own.dispersion[0]),
        information=_information(solution),
        efficient_information=_efficient_information(solution),
        doubts=[
            *doubts.about_model(solution),
            *doubts.about_maximum(solution),
            *doubts.about_noise(solution),
        ],
        groups=groups,
    )


def _information(solution: MixedSolution) -> pd.DataFrame:
    """Of the coefficients and the log scales, with the effects' covariance estimated too."""
    spec, space = solution.spec, solution.pooled.estimate.space
    names = [spec.matrix.names[i] for i in space.index]
    names += [f"log_{name}" for name in spec.scale_names]
    own = np.linalg.inv(solution.own.maximum.covariance[0, : space.size, : space.size])
    inverse = np.linalg.inv(space.to_user())
    return pd.DataFrame(inverse.T @ own @ inverse, names, names)


def _efficient_information(solution: MixedSolution) -> pd.DataFrame:
    targets, own = solution.spec.targets, solution.own
    covariance = own.maximum.gaussian.take(0).project(own.gradients(targets)[0]).covariance
    units = np.sqrt(np.outer(*[np.diag(covariance)] * 2))
    information = np.linalg.pinv(np.nan_to_num(covariance / units), hermitian=True) / units
    exists = own.exists(targets)[0]
    return pd.DataFrame(information * np.outer(exists, exists), targets.names, targets.names)
