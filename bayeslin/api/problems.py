"""The door at which anything that a user can analyse becomes a `Problem`."""

import sys
from typing import Any

from bayeslin.api.fits import Fit
from bayeslin.api.models import Model, problem_of
from bayeslin.errors import InputError
from bayeslin.models.problem import Problem


def opened(caller: str, given: Any, *, target: Any = None, idata: Any = None) -> Problem[Any]:
    """For a `Model`, a `Fit`, a PyMC model or a Bambi model."""
    if is_pymc_model(given):
        from bayeslin.models.pymc.problem import PymcProblem

        return PymcProblem.of(given, target, idata)
    if not isinstance(given, Fit | Model):
        found = type(given).__name__
        raise InputError(f"{caller} needs a Fit, a Model or a PyMC model; got {found}.")
    refuse_pymc_options(target=target, idata=idata)
    return problem_of(given.model if isinstance(given, Fit) else given)


def is_pymc_model(given: object) -> bool:
    """Or Bambi's. Whoever holds one has imported its library already."""
    libraries = filter(None, map(sys.modules.get, ("pymc", "bambi")))
    return any(isinstance(given, library.Model) for library in libraries)


def refuse_pymc_options(**options: object) -> None:
    if given := [name for name, value in options.items() if value is not None]:
        hint = " Give the targets to bl.Model(..., target=)." if "target" in given else ""
        raise InputError(f"{given[0]}= is only for a PyMC model.{hint}")
