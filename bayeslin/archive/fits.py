"""A whole fit, to its file and back."""

import numpy as np

from bayeslin.archive import netcdf, solutions
from bayeslin.errors import InputError
from bayeslin.files import PathLike
from bayeslin.inference.fitting import Fits
from bayeslin.inference.marginals import Marginals
from bayeslin.inference.nuts import Chains
from bayeslin.models.regression.fitted.fit import RegressionFit
from bayeslin.models.regression.problem import Regression

_MARGINALS = ("mean", "sd", "table", "error", "covariance")
_SAME = 1e-6
"""Of a posterior's range: far above rounding, and far below anything that a user would see."""


def write_fit(path: PathLike, problem: Regression, fit: RegressionFit) -> None:
    """The draws are kept apart from `fit.idata`, which a user may have thinned or changed."""
    stats = fit.chains.stats if fit.chains else {}
    contents = netcdf.Contents({"engine": fit.engine, "seed": fit.seed, "stats": list(stats)})
    solutions.store(problem, contents)
    contents.arrays.update(
        {f"summary_{name}": getattr(fit.fits.marginals, name)[0] for name in _MARGINALS},
        **{f"stats_{name}": values for name, values in stats.items()},
        draws=fit.draws,
    )
    netcdf.write(path, fit.idata, contents)


def read_fit(path: PathLike) -> tuple[Regression, RegressionFit]:
    with netcdf.reading(path) as (groups, contents):
        facts, arrays, problem = contents.facts, contents.arrays, solutions.restore(contents)
        draws, stats = arrays["draws"], {name: arrays[f"stats_{name}"] for name in facts["stats"]}
        fits = Fits(
            problem.spec.reported,
            [(np.zeros(1, int), problem.own)],
            Marginals(**{name: arrays[f"summary_{name}"][None] for name in _MARGINALS}),
            engine=np.array([facts["engine"]], object),
            note=np.array([""], object),
            chains={0: Chains(draws, stats)} if stats else {},
        )
        fit = problem.fitted(fits, facts["seed"], draws.shape[:2])
        if fit.engine == "exact":
            _verify(problem, fits.marginals)
    fit.restore(draws, groups)
    return problem, fit


def _verify(problem: Regression, stored: Marginals) -> None:
    """An exact fit predicts from its keywords, which format 1 holds without a checksum."""
    again = problem.fit("fast", np.random.default_rng(0), targets=problem.spec.reported).marginals
    spread = np.ptp(stored.table, axis=-1, keepdims=True)
    if (np.abs(again.table - stored.table) > _SAME * spread).any():
        raise InputError(
            "its model does not give the posterior that it holds, so it was changed after saving. "
            "az.from_netcdf opens the draws."
        )
