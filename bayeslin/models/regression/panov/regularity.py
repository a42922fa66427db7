"""A fitted model's constants for Panov's theorems, with the estimate in place of the truth.

A row's likelihood depends on u = (predictor, log scales). Let J be its expected information in u,
and H the covariance of u. The whole information is a sum of the rows', so its relative change,
delta, is at most the largest of theirs; and within r standard errors, u_j moves by r sqrt(H_jj) at
most. This is the argument of Lemmas 8 and 11, with the change computed instead of bounded.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from bayeslin.arrays import Floats, Ints, numerical
from bayeslin.families import Family
from bayeslin.models.regression.estimate import Estimate
from bayeslin.models.regression.solution import Solution
from bayeslin.theory.conditions import Conditions, deviation_level
from bayeslin.theory.efficiency import relative_eigenvalues
from bayeslin.theory.priors import Flatness, flatness

_STEADY = 1e-6
"""An observed information that varies by less than this share of itself is not random."""
_QUADRATIC = 1e-9
"""A likelihood whose information changes by less than this share is exactly quadratic."""
_VAST = 600.0
"""A bound with a larger logarithm would soon overflow, and counts as infinite."""
_BINS = 16
_MOVES = np.append(np.geomspace(1e-5, 1e-2, 4), np.geomspace(0.03, 30, 13))
"""Where delta is tabulated, in units of the least well determined row's own noise."""
PLUG_IN = (
    "These are plug-in values: the estimate stands in for the truth. They concern the Gaussian at "
    "Panov's centre with the expected information, which the MLE's only approximates."
)


@dataclass(frozen=True, eq=False)
class Regularity:
    p: int
    targets: dict[str, Conditions]
    """Each target's conditions, with all else as its nuisance. Empty if there is no estimate."""
    prior: Flatness | None = None
    obstacle: str = ""
    """Why no theorem applies to this posterior."""


@numerical
def regularity_of(solution: Solution, confidence: float) -> Regularity:
    spec, estimate, p = solution.spec, solution.estimate, solution.estimate.space.size
    deviation_level(confidence)
    if obstacle := _irregular(estimate):
        return Regularity(p, {}, obstacle=obstacle)
    try:
        information, constants = _constants(estimate)
        covariance, variance = np.linalg.inv(information), _score_variance(estimate)
        # (ED0) allows any upper bound, and few rows make the scores' own variance far too small.
        whole = np.maximum(relative_eigenvalues(variance, information), 1)
    except np.linalg.LinAlgError:
        return Regularity(p, {}, obstacle="the expected information at the estimate is singular")
    space, targets = estimate.space, {}
    shared = Conditions(spec.n_obs, whole, np.ones(1), 0.0, confidence=confidence, **constants)
    in_user_units = np.pad(spec.targets.weights[:, space.index], ((0, 0), (0, space.n_free)))
    moves = np.linalg.solve(space.to_user(), in_user_units.T).T
    weights = space.project(spec.targets.weights)
    for name, row, move in zip(spec.targets.names, weights, moves, strict=True):
        response = covariance @ row
        ratio = np.fmax(response @ variance @ response / (row @ response), 1)
        nu = 1 - (row @ move) ** 2 / (row @ response * (move @ information @ move))
        targets[name] = replace(shared, b_target=np.array([ratio]), nu=max(float(nu), 0.0))
    if spec.prior.jeffreys or any(smooth.learnt for smooth in spec.smooths):
        obstacle = (
            "the prior is neither flat nor a fixed Gaussian, and section 1.3 needs a bound on its "
            "density. The other columns are those of a flat prior"
        )
        return Regularity(p, targets, obstacle=obstacle)
    return Regularity(p, targets, _prior(estimate, information))


def _irregular(estimate: Estimate) -> str:
    if curved := [each.name for each in estimate.spec.targets.members if not each.linear]:
        return f"they are for linear functions of the coefficients, and {curved[0]} is not one"
    if estimate.separated:
        return "the data are separated, so there is no finite estimate to stand in for the truth"
    if not estimate.mode.found[0]:
        return "the likelihood has no maximum"
    if not estimate.spec.family.plain:
        return "their constants are not worked out for censored, cox or ordinal models"
    if estimate.at_boundary().any():
        return "a shape's estimate is at the edge of its range, and the truth must be interior"
    return ""


def _prior(estimate: Estimate, information: Floats) -> Flatness | None:
    penalty = estimate.spec.posterior(estimate.space, estimate.sample).penalty
    if penalty.flat:
        return None
    precision = np.zeros((1, *information.shape))
    penalty.add_information(estimate.mode.point, precision)
    offset = np.linalg.lstsq(precision[0], -penalty.score(estimate.mode.point)[0])[0]
    return flatness(information, precision[0], offset)


def _score_variance(estimate: Estimate) -> Floats:
    """The sum of the scores' outer products, over rows or over clusters."""
    design, frequency = estimate.spec.design, estimate.sample.frequency[0]
    weight = np.sqrt(frequency) if design.clusters is None else frequency
    weight = weight if design.trials is None else weight * design.trials
    first, *others = (each[0] * weight for each in estimate.rows.score)
    scores = np.vstack([estimate.space.columns.t * first, *others])
    if design.clusters is not None:
        scores = np.array([np.bincount(design.clusters, each) for each in scores])
    return scores @ scores.T


def _constants(estimate: Estimate) -> tuple[Floats, dict]:
    """The expected information, and the fields of `Conditions` that all targets share."""
    density, (theta,), (fisher,) = estimate.density, estimate.mode.point, estimate.fisher
    family, columns, w = density.family, density.columns, density.w[0]
    eta, s = density.predictor(theta), density.scales(theta)
    coefficients = columns.gram((w * fisher)[None])
    h = columns.variances(np.linalg.inv(coefficients))[0]
    rows = _influential(eta, h, h * fisher)
    y, chance = family.quadrature(eta[rows], s)
    observed = _observed(family, y, eta[rows], s)
    expected = np.einsum("kn,knij->nij", chance, observed)

    # Apart from the predictor's own, J's entries are smooth in the predictor, and mostly constant.
    entries = {
        key: np.interp(eta, eta[rows], expected[:, *key]) for key in estimate.rows.information
    }
    size = expected.shape[-1]
    information = np.zeros((columns.p + size - 1,) * 2)
    information[: columns.p, : columns.p] = coefficients[0]
    for (i, j), entry in entries.items():
        place = columns.p + j - 1
        if i:
            information[columns.p + i - 1, place] = information[place, columns.p + i - 1] = (
                entry @ w
            )
        elif j:
            information[: columns.p, place] = information[place, : columns.p] = columns.t @ (
                entry * w
            )

    lift = np.zeros((len(rows), size, len(information)))
    lift[:, 0, : columns.p], lift[:, 1:, columns.p :] = columns.t[:, rows].T, np.eye(size - 1)
    covariances = lift @ np.linalg.inv(information) @ lift.mT
    values, vectors = np.linalg.eigh(expected + 1e-300 * np.eye(size))
    whiten = vectors / np.sqrt(np.abs(values))[:, None]
    leverage = np.abs(np.einsum("nij,nij->n", expected, covariances))
    noise = whiten.mT @ (observed - expected) @ whiten
    noise = np.sqrt(np.einsum("kn,knij->n", chance, noise**2))
    worst = float(np.where(noise > _STEADY, noise * leverage, 0).max())

    corners = np.array(list(product((-1.0, 1.0), repeat=size)))
    steps = corners[:, None] * np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))

    def change(r: float) -> float:
        moved = _observed(family, y, eta[rows] + r * steps[:, None, :, 0], s + r * steps[:, :1, 1:])
        relative = whiten.mT @ (np.einsum("kn,cknij->cnij", chance, moved) - expected) @ whiten
        finite = np.isfinite(relative).all()
        return float(np.abs(np.linalg.eigvalsh(relative)).max()) if finite else math.inf

    radii = _MOVES / math.sqrt(leverage.max())
    notes = (
        PLUG_IN,
        "The rows are independent; clusters, if any, enter only the score's variance. delta and "
        "omega are computed by quadrature over the response, at the most influential rows.",
    )
    return information, {
        "delta": _interpolated(radii, np.array([change(r) for r in radii])),
        "omega": math.sqrt(w.sum()) * worst,
        "n1": 1 / float(leverage.max()),
        "n2": 1 / worst if worst else math.inf,
        "notes": notes,
    }


def _influential(eta: Floats, *measures: Floats) -> Ints:
    """The extreme rows, and the highest by each measure in each stretch of the predictor."""
    bins = np.digitize(eta, np.linspace(eta.min(), eta.max(), _BINS + 1)[1:-1])
    groups = [np.flatnonzero(bins == each) for each in np.unique(bins)]
    best = [group[measure[group].argmax()] for group in groups for measure in measures]
    rows = np.unique([eta.argmin(), eta.argmax(), *best])
    return rows[np.argsort(eta[rows])]


def _observed(family: Family, y: Floats, eta: Floats, s: Floats) -> Floats:
    """Minus the Hessian in u, on two further axes."""
    size = 1 + s.shape[-1]
    out = np.empty((*np.broadcast_shapes(y.shape, eta.shape), size, size))
    for (i, j), entry in family.derivatives(y, eta, s).information.items():
        out[..., i, j] = out[..., j, i] = entry
    return out


def _interpolated(radii: Floats, changes: Floats) -> Callable[[float], float]:
    """delta between the tabulated radii: a power of r, and linear below the first."""
    if changes.max() < _QUADRATIC:
        return lambda r: 0.0
    x, y = np.log(radii), np.log(np.maximum.accumulate(changes).clip(1e-300, 1e300))

    def delta(r: float) -> float:
        if r <= radii[0]:
            return float(changes[0] * r / radii[0])
        log = np.interp(math.log(r), x, y, right=math.inf)
        return math.exp(log) if log < _VAST else math.inf

    return delta
