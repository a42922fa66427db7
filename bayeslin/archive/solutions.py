"""What gives the draws their meaning.

Whatever a release chooses (bases, sizes, default priors) is stored and put back. What the formula
then determines is computed again, and compared with a stored sample of it.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bayeslin.archive import tables
from bayeslin.archive.netcdf import Contents
from bayeslin.archive.options import decoded, encoded
from bayeslin.arrays import Floats
from bayeslin.errors import InputError
from bayeslin.models.formulas import family_of, kind_of
from bayeslin.models.regression.problem import COLUMN_ROLES, Regression, design_of
from bayeslin.models.regression.sizes import Sizing
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.targets import resolve_targets
from bayeslin.terms.bases import Basis
from bayeslin.terms.matrix import ModelMatrix

# These names are part of the format.
_SMOOTH = ("start", "size", "cap", "saturated", "prior")
_BASIS = ("knots", "ranks", "kept", "factor")
_SIZING = ("sizes", "unshrunk", "capped")
_PROBED_ROWS = 50


def store(problem: Regression, into: Contents) -> None:
    spec, solution = problem.spec, problem.solution
    tables.store(spec.design, into)
    into.facts.update(
        options=encoded(problem.options),
        coefficients=_coefficients(solution),
        reported=spec.reported.names,
        budget=spec.budget,
        scale_priors=encoded({each.name: term for each, term in spec.prior.parameters.items()}),
        smooths=[
            {"basis": smooth.basis.kind} | {name: getattr(smooth, name) for name in _SMOOTH}
            for smooth in spec.smooths
        ],
        sizing={name: getattr(solution.sizing, name)[0].tolist() for name in _SIZING},
    )
    for k, smooth in enumerate(spec.smooths):
        into.arrays.update({f"smooth_{k}_{name}": getattr(smooth.basis, name) for name in _BASIS})
    into.arrays["probe"] = _probe(solution)


def restore(stored: Contents) -> Regression:
    facts, options = stored.facts, decoded(stored.facts["options"])
    options |= {role: options.get(role) for role in COLUMN_ROLES}  # format 1 has no survey design
    family = family_of(options)
    design = tables.restore(stored, partial(design_of, family=family, options=options))
    spec = Specification.build(design, family, options["target"], options["prior"])
    family = spec.family
    smooths = tuple(
        replace(
            smooth,
            basis=Basis(kept["basis"], *(stored.arrays[f"smooth_{k}_{name}"] for name in _BASIS)),
            **{name: kept[name] for name in _SMOOTH},
        )
        for k, (smooth, kept) in enumerate(zip(spec.smooths, facts["smooths"], strict=True))
    )
    priors = decoded(facts["scale_priors"])
    scales = {each: priors[each.name] for each in family.free if each.name in priors}
    matrix = ModelMatrix(design, smooths)
    spec = replace(
        spec,
        matrix=matrix,
        budget=facts["budget"],
        targets=resolve_targets(options["target"], matrix, family),
        prior=replace(spec.prior, parameters=scales),
    )
    parts = zip(_SIZING, (int, int, bool), strict=True)
    sizing = Sizing(**{name: np.array([facts["sizing"][name]], kind) for name, kind in parts})
    problem = kind_of(design, family).of(spec, options, sizing)
    _verify(problem.solution, stored)
    return problem


def _verify(solution: Solution, stored: Contents) -> None:
    names = [_coefficients(solution), list(solution.spec.reported.names)]
    probe = stored.arrays["probe"]
    if names != [stored.facts["coefficients"], stored.facts["reported"]] or not np.all(
        np.abs(_probe(solution) - probe) <= 1e-6 * np.abs(probe).max(axis=0)
    ):
        raise InputError(
            "its table and formula do not give the columns that its draws belong to, so it was "
            "changed after saving, or this release has a fault. az.from_netcdf opens the draws."
        )


def _coefficients(solution: Solution) -> list[str]:
    return [solution.spec.matrix.names[i] for i in solution.posterior.space.index]


def _probe(solution: Solution) -> Floats:
    """The columns in use and the offset at some rows, then their mean sizes over all rows."""
    spec = solution.spec
    x = spec.matrix.user_columns(solution.posterior.space.index)
    if spec.design.offset is not None:
        x = np.c_[x, spec.design.offset]
    rows = np.unique(np.arange(_PROBED_ROWS) * len(x) // _PROBED_ROWS)
    return np.vstack([x[rows], np.abs(x).mean(axis=0)])
