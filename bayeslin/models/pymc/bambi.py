"""A Bambi model's PyMC model, with the intercepts that Bambi reports."""

from copy import copy
from typing import Any

import pytensor.tensor as pt


def built(bambi_model: Any) -> tuple[Any, dict[Any, Any]]:
    """The PyMC model, and for each centred intercept how far it lies above the reported one.

    Bambi samples the intercept at the predictors' means, and moves it after sampling.
    """
    own = copy(bambi_model)
    own.build()
    model, shifts = own.backend.model, {}

    def variable(term: Any) -> Any:
        return model[term.alias or term.name]

    for part in own.backend.distributional_components.values():
        if (x := part.design_matrix_without_intercept) is not None:
            intercept = variable(part.component.intercept_term)
            slopes = [
                variable(term).reshape((-1, intercept.size))
                for term in part.component.common_terms.values()
            ]
            shifts[intercept] = (x.mean(axis=0) @ pt.concatenate(slopes)).reshape(intercept.shape)
    return model, shifts
