"""`Fit.save` and `load`."""

from bayeslin.api.fits import Fit
from bayeslin.api.models import Model
from bayeslin.archive import netcdf, solutions
from bayeslin.files import PathLike
from bayeslin.inference.marginals import Marginals
from bayeslin.models.regression.sampling import Chains

_MARGINALS = ("mean", "sd", "table", "error", "covariance")


def save(fit: Fit, path: PathLike) -> None:
    """The draws are kept apart from `fit.idata`, which a user may have thinned or changed."""
    stats = fit._chains.stats if fit._chains else {}
    contents = netcdf.Contents({"engine": fit.engine, "seed": fit.seed, "stats": list(stats)})
    solutions.store(fit.model._solution, fit.model._options, contents)
    contents.arrays.update(
        {f"summary_{name}": getattr(fit._marginals, name)[0] for name in _MARGINALS},
        **{f"stats_{name}": values for name, values in stats.items()},
        draws=fit._draws,
    )
    netcdf.write(path, fit.idata, contents)


def load(path: PathLike) -> Fit:
    """The fit that `fit.save(path)` wrote, in this release or an earlier one. It runs no code.

    >>> import bayeslin as bl, tempfile
    >>> fit = bl.Model("stackloss ~ airflow", bl.datasets.load("stackloss")).fit("fast")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     bl.load(f"{folder}/fit.nc").summary().equals(fit.summary())
    True
    """
    with netcdf.reading(path) as (groups, contents):
        facts, arrays = contents.facts, contents.arrays
        model = Model.__new__(Model)  # The constructor would size the smooths afresh.
        model._solution, model._options = solutions.restore(contents)
        marginals = Marginals(**{name: arrays[f"summary_{name}"][None] for name in _MARGINALS})
        draws, stats = arrays["draws"], {name: arrays[f"stats_{name}"] for name in facts["stats"]}
        chains = Chains(draws, stats) if stats else None
        fit = Fit(model, marginals, facts["engine"], facts["seed"], draws.shape[:2], chains)
    vars(fit).update(_draws=draws, idata=groups)  # Both are cached properties.
    return fit
