"""Theorem 12's quantities for a fitted smooth, with its whole basis standing for the truth.

For one target they follow from its estimate and variance at each size. With v0, v and V the
variances at size 0, at the chosen size and at the largest, and the other terms profiled out, the
blocks are D2 = 1 / v0, A A' = 1 / v0 - 1 / V and C C' = 1 / v - 1 / V, and C kappa is the change
in the estimate over v.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Floats, Mask, numerical
from bayeslin.models.regression.nested import Nested, held_sizes, linearise, nested_fits
from bayeslin.models.regression.sizes import size_by
from bayeslin.models.regression.solution import Solution
from bayeslin.models.regression.specification import Specification
from bayeslin.terms.smooth import RULES, Smooth
from bayeslin.theory.sieves import shift_distance

MEASURES = (
    *("nu", "rho", "rho_noise", "b", "b_noise", "bias_bound", "bias_noise"),
    *("tv_sieve", "tv_sieve_noise", "beyond_noise"),
)


@dataclass(frozen=True, eq=False)
class SievePath:
    smooth: Smooth
    size: int
    estimates: Floats
    """(targets, sizes), from size 0."""
    errors: Floats
    measures: dict[str, Floats | Mask]
    """By target."""
    choices: dict[str, int]


@numerical
def sieve_paths(solution: Solution) -> list[SievePath]:
    """Each smooth in turn grows to its whole basis, while the others keep their chosen sizes."""
    spec, sizes = solution.spec, solution.sizing.sizes[0].tolist()
    if not sizes:
        return []
    working, out = linearise(spec, spec.sample, sizes), []
    rules, estimate = _choices(spec, sizes), solution.estimate
    if not spec.targets.linear:
        tangents = estimate.space.locate(spec.targets).tangents(estimate.mode.point[0])
        spec = replace(spec, targets=tangents)
    for which, choices in enumerate(rules):
        smooth = spec.smooths[which]
        fits = nested_fits(spec, working, sizes, which, smooth.basis.size)
        # Where the rows' weights are their information, the model's own dispersion is 1.
        unit = fits.dispersion[0] if spec.family.flat_information else 1.0
        measures = _measures(spec, smooth, sizes[which], fits, unit)
        errors = np.sqrt(fits.variances[0] * unit)
        estimates = fits.estimates[0] + spec.targets.offsets[:, None]
        out.append(SievePath(smooth, sizes[which], estimates, errors, measures, choices))
    return out


def _choices(spec: Specification, sizes: list[int]) -> list[dict[str, int]]:
    """Every rule's size, from the fits that `choose_sizes` shows it."""
    held, out = held_sizes(spec), []
    working = linearise(spec, spec.sample, held)
    for which, smooth in enumerate(spec.smooths):
        fits = nested_fits(spec, working, held, which, max(smooth.cap, held[which]))
        wanted = {rule: int(size_by(rule, spec, fits, working.rows)[0]) for rule in RULES}
        out.append(
            {
                rule: sizes[which] if rule == smooth.size else min(size, smooth.cap)
                for rule, size in wanted.items()
            }
        )
    return out


def _measures(
    spec: Specification, smooth: Smooth, size: int, fits: Nested, unit: float
) -> dict[str, Floats | Mask]:
    bare, kept, full = (fits.variances[0, :, [0, size, -1]]) * unit
    omitted = smooth.basis.size - size
    seen = 1.0 if omitted or smooth.saturated else np.nan
    change = seen * np.abs(fits.estimates[0, :, -1] - fits.estimates[0, :, size])
    noise = seen * np.sqrt((full - kept) * max(fits.dispersion[0] / unit, 1))
    # A smooth's own value is no parameter beside its terms. It has a bias, but no blocks.
    own = spec.targets.weights[:, smooth.columns(smooth.basis.size)].any(axis=1)
    bare = np.where(own, np.nan, bare)
    to_bias = np.where(own, 1 / np.sqrt(kept), np.sqrt(full) / kept)
    rho, rho_noise = np.array([change, noise]) * np.sqrt(bare) / kept
    bias, bias_noise = np.array([change, noise]) * to_bias
    b, b_noise = seen * bare * np.array([1 / kept - 1 / full, omitted / fits.freedom[0] / full])
    tv, tv_noise = shift_distance([bias, bias_noise])
    values = (1 - bare / full, rho, rho_noise, b, b_noise, bias, bias_noise, tv, tv_noise)
    return dict(zip(MEASURES, (*values, change > 2 * noise), strict=True))
