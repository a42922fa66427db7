"""`load`: a saved fit."""

from bayeslin.api.fits import Fit
from bayeslin.api.models import model_of
from bayeslin.archive.fits import read_fit
from bayeslin.files import PathLike
from bayeslin.inference.waiting import waiting


@waiting("Loading")
def load(path: PathLike) -> Fit:
    """The fit that `fit.save(path)` wrote, in this release or an earlier one. It runs no code.

    >>> import bayeslin as bl, tempfile
    >>> fit = bl.Model("stackloss ~ airflow", bl.datasets.load("stackloss")).fit("fast")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fit.save(f"{folder}/fit.nc")
    ...     bl.load(f"{folder}/fit.nc").summary().equals(fit.summary())
    True
    """
    problem, fitted = read_fit(path)
    return Fit(model_of(problem), problem, fitted)
