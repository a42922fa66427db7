"""Which columns each member of a batch is fitted with."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from bayeslin.arrays import Floats, Ints, Mask, numerical
from bayeslin.cutoff import select, select_path
from bayeslin.errors import InputError
from bayeslin.inference.gaussian import cholesky
from bayeslin.models.regression.nested import (
    JITTER,
    Nested,
    caps,
    held_sizes,
    index_of,
    linearise,
    nested_fits,
)
from bayeslin.models.regression.sample import Sample
from bayeslin.models.regression.specification import Specification
from bayeslin.models.regression.ties import CLEAR, Ties, ties_among

MANY = 5
"""With this many smooths, each stays linear unless BIC objects."""
_UNEXPLAINED = 0.02
"""A target of whose spread a smooth leaves less than this share is a function of z."""
_DEPENDENT = 1e3 * JITTER
_LOST = 1e-6
"""A target with more than this share of its square along dependent columns is not identified."""


@dataclass(frozen=True)
class Layout:
    sizes: tuple[int, ...] = ()
    unshrunk: tuple[int, ...] = ()
    """Under a learnt prior, how many leading terms it leaves alone."""
    dropped: tuple[int, ...] = ()
    """Columns that the others span on these rows."""
    lost: tuple[int, ...] = ()
    """Targets that these rows cannot identify, as when a resample loses a level."""

    def index(self, spec: Specification) -> Ints:
        return np.setdiff1d(index_of(spec, self.sizes), self.dropped, assume_unique=True)

    def rich_index(self, spec: Specification) -> Ints:
        """The posterior's columns: a learnt prior takes every term up to the cap."""
        sizes = [
            smooth.cap if smooth.learnt and isinstance(smooth.size, str) else size
            for smooth, size in zip(spec.smooths, self.sizes, strict=True)
        ]
        return replace(self, sizes=tuple(sizes)).index(spec)


@dataclass(frozen=True, eq=False)
class Sizing:
    """Per member and smooth."""

    sizes: Ints
    unshrunk: Ints
    capped: Mask


def layouts(spec: Specification, sample: Sample, sizing: Sizing) -> dict[Layout, Ints]:
    """The members of the batch, grouped by layout."""
    groups: dict[Layout, list[int]] = defaultdict(list)
    if spec.smooths:
        rows = zip(sizing.sizes.tolist(), sizing.unshrunk.tolist(), strict=True)
        for member, (sizes, unshrunk) in enumerate(rows):
            groups[Layout(tuple(sizes), tuple(unshrunk))].append(member)
    else:
        groups[Layout()] = list(range(sample.size))
    suspect = bool(spec.smooths) or sample.resampled
    if len(groups) > 2 and len(sample.frequency) == 1:  # one look at all their columns may do
        widest = Layout(tuple(sizing.sizes.max(axis=0).tolist()))
        suspect = bool(_without_dependent(spec, sample, widest, sample.members[:1]))
    if suspect:
        for layout, members in list(groups.items()):
            for member, reduced in _without_dependent(spec, sample, layout, np.array(members)):
                groups[layout].remove(member)
                groups[reduced].append(member)
    return {layout: np.array(members) for layout, members in groups.items() if members}


def _without_dependent(
    spec: Specification, sample: Sample, layout: Layout, members: Ints
) -> list[tuple[int, Layout]]:
    space = spec.space(layout.index(spec))
    present = sample.take(members).frequency > 0
    gram = space.columns.gram(present / space.columns.n) + JITTER * np.eye(space.columns.p)
    root = cholesky(gram)
    dependent = np.diagonal(root, axis1=1, axis2=2) ** 2 < _DEPENDENT
    weights = space.project(spec.targets.weights)[:, : space.columns.p]
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    out = []
    for row in np.flatnonzero(dependent.any(axis=1)):
        variance = (np.linalg.solve(root[row], weights.T) ** 2).sum(axis=0)
        lost = np.flatnonzero(variance * JITTER > _LOST)
        dropped = space.index[dependent[row]]
        reduced = replace(layout, dropped=tuple(dropped.tolist()), lost=tuple(lost.tolist()))
        out += [
            (int(member), reduced) for member in (members if len(gram) == 1 else members[[row]])
        ]
    return out


def choose_sizes(spec: Specification, sample: Sample) -> Sizing:
    """Size each smooth by its rule, with the others held at a moderate size."""
    shape = (sample.size, len(spec.smooths))
    sizes, unshrunk, capped = np.ones(shape, int), np.ones(shape, int), np.zeros(shape, bool)
    if not spec.smooths:
        return Sizing(sizes, unshrunk, capped)
    if sample.resampled:  # duplicated rows look like signal, and would send every size to the cap
        sample = replace(sample, frequency=(sample.frequency > 0) * spec.sample.frequency)
    held = held_sizes(spec)
    working = linearise(spec, sample, held)
    for which, (smooth, cap) in enumerate(zip(spec.smooths, caps(spec), strict=True)):
        top = max(cap, held[which])
        fits = nested_fits(spec, working, held, which, top)
        if sample is spec.sample:
            largest = smooth.size if isinstance(smooth.size, int) else top
            _check_identified(spec, fits, which, largest, float(working.w.sum()))
        if isinstance(smooth.size, int):
            sizes[:, which] = smooth.size
        else:
            wanted = size_by(smooth.size, spec, fits, working.rows)
            sizes[:, which] = np.minimum(wanted, cap)
            capped[:, which] = (wanted > cap) & (cap < smooth.cap or not smooth.saturated)
        if smooth.learnt and not smooth.prior.endswith("_all"):
            unshrunk[:, which] = 2 * _for_targets(spec, fits, np.ones(1))
    free = np.array([isinstance(smooth.size, str) for smooth in spec.smooths])
    share = max(spec.budget, free.sum()) / np.maximum(sizes[:, free].sum(axis=1, keepdims=True), 1)
    reduced = np.where(free, np.clip((sizes * share).astype(int), 1, sizes), sizes)
    return Sizing(reduced, np.minimum(unshrunk, reduced), capped | (reduced < sizes))


def overdispersion(spec: Specification) -> float:
    """How far the noise that the smooths' terms were judged against exceeds the model's own."""
    if not spec.smooths:
        return 1.0
    held = held_sizes(spec)
    working, largest = linearise(spec, spec.sample, held), 1.0
    for which, cap in enumerate(caps(spec)):
        fits = nested_fits(spec, working, held, which, max(cap, held[which]))
        unmodelled = 1 if spec.family.parameters else fits.dispersion[0]
        largest = max(largest, float(unmodelled * fits.shared[0]))
    return largest


@numerical
def shared_noise(spec: Specification, sizes: tuple[int, ...]) -> Ties | None:
    """The ties whose rows most clearly share noise in the user's data, if any clearly do."""
    if not (candidates := ties_among(spec, index_of(spec, sizes))):
        return None
    working = linearise(spec, spec.sample, list(sizes))
    found = [each.evidence(*working.by_copy(working.residual)) for each in candidates]
    return candidates[int(np.argmax(found))] if np.max(found) > CLEAR else None


def size_by(rule: str, spec: Specification, fits: Nested, rows: Floats) -> Ints:
    """Each member's size under `rule`, before any cap."""
    if rule == "akaike":
        return _akaike(fits.effects, fits.dispersion)
    if rule != "default":
        variances = fits.variances * fits.dispersion[:, None, None]
        paths = (
            part[..., 1:].reshape(-1, part.shape[-1] - 1)
            for part in (fits.estimates, variances + 1e-200)
        )
        return np.reshape(select_path(*paths, rule=rule).cutoff, (len(variances), -1)).max(axis=1)

    def larger(penalty: Floats) -> Ints:
        return np.maximum(_for_response(fits, penalty), _for_targets(spec, fits, penalty))

    size = 2 * larger(np.ones(1))
    return size if len(spec.smooths) < MANY else np.where(larger(np.log(rows) / 2) > 1, size, 1)


def _akaike(effects: Floats, variance: Floats) -> Ints:
    scaled = effects / np.sqrt(variance)[..., None]
    chosen = select(scaled.reshape(-1, scaled.shape[-1]), sigma=1.0, rule="akaike").cutoff
    return np.reshape(chosen, scaled.shape[:-1])


def _for_response(fits: Nested, penalty: Floats) -> Ints:
    """Akaike's size, with its penalty multiplied by `penalty`.

    A term that lies where the noise is much larger than elsewhere is judged against that noise.
    Otherwise a few wild rows in a tail of z would send the size to the cap.
    """
    noise = np.where(fits.unevenness > 2, fits.unevenness, 1)
    return _akaike(fits.effects / np.sqrt(noise), fits.dispersion * fits.shared * penalty)


def _for_targets(spec: Specification, fits: Nested, penalty: Floats) -> Ints:
    """The largest such size for the regression of a target's column on everything else.

    That regression's residual sum of squares is the reciprocal of the target's variance.
    """
    linear = _linear_targets(spec)
    if not linear.any():
        return np.ones(1, int)
    rss = 1 / fits.variances[:, linear]
    effects = np.sqrt(np.clip(-np.diff(rss), 0, None) / fits.inflation[:, linear, None])
    return _akaike(effects, rss[..., -1] * (penalty / fits.freedom)[:, None]).max(axis=1)


def _linear_targets(spec: Specification) -> Mask:
    return ~spec.targets.weights[:, spec.matrix.n_linear :].any(axis=1)


def _check_identified(
    spec: Specification, fits: Nested, which: int, size: int, total_weight: float
) -> None:
    variances, smooth = fits.variances[0], spec.smooths[which]
    swallowed = variances[:, 0] < _UNEXPLAINED**2 * variances[:, size]
    for j in np.flatnonzero(swallowed & _linear_targets(spec)):
        # A long tail in z can hold nearly all the variance of a target that varies freely.
        weights = spec.targets.weights[j, : spec.matrix.n_linear]
        column = spec.design.x @ weights / (weights @ weights)
        spread = np.ptp(np.quantile(column, [0.16, 0.84])) / 2 or column.std()
        if (variances[j, size] * total_weight) ** -0.5 < _UNEXPLAINED * spread:
            tied = not spec.n_clusters and 2 * len(spec.matrix.runs[which]) <= len(column)
            raise InputError(
                f"{spec.targets.names[j]} is not identified given {smooth.label}: it is a function "
                f"of {smooth.variable}, or within {_UNEXPLAINED:.0%} of one, so their effects "
                "cannot be told apart. Remove one of the two, or choose another target."
                + " If tied rows are one subject's visits, name them with cluster=."
                * tied
            )
