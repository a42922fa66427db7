"""Whether a target's credible interval covers, and how well its recommended interval measured.

docs/mathematics.md states the rule. Every threshold is a miss rate over the nominal one, so that
it means the same at any level.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from bayeslin.models.traits import Dependence, Traits
from bayeslin.studies.noise import Noise

COVERS, FAILS = 1.3, 1.5
"""A 95% interval covers down to 93.5%, and fails from 92.5%."""
HARM = 2.0
"""What the data must rule out before an interval is vouched for: for a 95% interval, 90%."""
ERRORS = 2
"""A rate is on one side of a threshold once it is this many MCSE away."""
FEWEST_MISSES = 10
"""A study that expects fewer at the threshold cannot vouch: a lucky run shrinks its own MCSE."""
MOST_UNFITTED = 0.1
"""A study with a larger share of replicates that have no posterior says little of coverage."""
FEWEST_UNITS = 10
"""If a target rests on fewer clusters' worth of data, resamples mostly show which were drawn."""
_PLAUSIBLE = 1.28
"""In standard errors: the truth is further than this from the estimate, one way, once in ten."""
_PULL, _SHARE, _SOME_SHARE = 0.5, 0.2, 0.01
"""A prior matters if it moves the estimate by `_PULL` standard errors, which alone takes 95% to
92%, or supplies `_SHARE` of the precision. Under `_SOME_SHARE`, a move is the posterior's skew."""


@dataclass(frozen=True)
class Rate:
    """How often an interval missed, and how that was found."""

    miss: float = np.nan
    mcse: float = np.nan
    basis: str = ""
    """A study's truth, or `implied` by the jackknife's error; empty if it was not measured."""
    failed: float = 0.0
    """The share of replicates that gave no interval. They are among the misses."""
    replicates: float = np.inf

    @property
    def coverage(self) -> float:
        return 1 - self.miss

    @property
    def least(self) -> float:
        return self.miss - ERRORS * self.mcse

    @property
    def most(self) -> float:
        return self.miss + ERRORS * self.mcse

    def verdict(self, nominal: float) -> str:
        """By this rate alone."""
        if self.most <= COVERS * nominal and self.replicates * COVERS * nominal >= FEWEST_MISSES:
            return "covers"
        return "fails" if self.least >= FAILS * nominal else "borderline"

    def is_short(self, nominal: float, by: float) -> bool:
        """Whether it is over `by` times the nominal rate, and over that rate beyond chance."""
        return self.miss > by * nominal and self.least > nominal


@dataclass(frozen=True)
class Pull:
    """What the user's prior does to a target."""

    shift: float = 0.0
    """In standard errors."""
    share: float = 0.0
    """Of the posterior's precision."""

    @classmethod
    def between(cls, mean: float, sd: float, estimate: float, se: float) -> Self:
        share = 1 - (sd / se) ** 2
        return cls(abs(mean - estimate) / se, share) if share > _SOME_SHARE else cls()

    @property
    def matters(self) -> bool:
        return self.shift > _PULL or self.share > _SHARE

    def worst_miss(self, level: float) -> float:
        """If the truth lies plausibly further from the prior than the estimate does."""
        kept = max(1 - self.share, 1e-12)
        bias, half = self.shift + _PLAUSIBLE * self.share, ndtri((1 + level) / 2) * np.sqrt(kept)
        return float(ndtr((bias - half) / kept) + ndtr((-bias - half) / kept))


@dataclass(frozen=True)
class Evidence:
    """About one target. Each study's rates are by kind of interval."""

    level: float
    traits: Traits
    simulated: dict[str, Rate]
    resampled: dict[str, Rate] = field(default_factory=dict)
    noise: Noise | None = None
    """None where the data cannot test the model's standard error."""
    dependence: Dependence | None = None
    """Of the cluster effects in the simulation, if it had any."""
    pull: Pull = field(default_factory=Pull)
    units: float = np.inf
    """How many rows or clusters the target rests on: the jackknife's degrees of freedom."""
    separated: bool = False
    unbounded: bool = False
    """Whether the data allow a pole of the target, which a simulation at the estimate may miss."""


@dataclass(frozen=True)
class Verdict:
    credible: str
    """`covers`, `borderline`, `fails` or `unchecked`."""
    cause: str
    """Why it is not `covers`: a key of `pages.diagnosis.CAUSES`."""
    rate: Rate
    """The credible interval's, by the evidence that decided."""
    recommended: Rate
    low: bool
    """Whether the recommended interval itself measured low."""
    wrong_model: bool
    """Whether the data vary more than the model allows, and by enough to matter."""
    set_aside: str
    """Why a low coverage on resamples did not count: `unconfirmed` or `sparse`; else empty."""
    undecided: frozenset[str]
    """The studies in which more replicates could change any of this."""
    evidence: Evidence


def implied_miss(factor: float, level: float) -> float:
    """Of an interval whose standard error is too small by this factor."""
    return float(2 * ndtr(ndtri((1 - level) / 2) / factor))


def judge(evidence: Evidence) -> Verdict:
    nominal, noise, dependence = 1 - evidence.level, evidence.noise, evidence.dependence
    implied = implied_miss(noise.factor, evidence.level) if noise and noise.excess else 0.0
    wrong = implied > COVERS * nominal
    # Resampling is pessimistic with few rows for each parameter, so it needs a second witness,
    # unless it is the only study that knows of the clusters, or of how the rows were sampled.
    blind = evidence.traits.ignores_clusters and not dependence
    sparse = _too_sparse(evidence)
    needed = wrong or blind or evidence.traits.sampling_weights
    resampled = evidence.resampled if needed and not sparse else {}
    rates = resampled or ({} if blind else evidence.simulated)

    if obstacle := _obstacle(evidence):
        found = "unchecked", obstacle, rates.get("credible", Rate()), True
    elif wrong:
        found = _under_wrong_model(evidence, resampled.get("credible", Rate(implied, 0, "implied")))
    else:
        found = _under_model(evidence, rates.get("credible", Rate()), blind)
    credible, cause, rate, settled = found

    recommended = rates.get("recommended", Rate())
    undecided = set() if settled else {rate.basis}
    # Resamples put a sound recommended interval under 92.5% in up to a third of small data sets.
    fine, limit = (HARM, HARM) if resampled else (COVERS, FAILS)
    if recommended.most >= limit * nominal and recommended.least <= fine * nominal:
        undecided.add(recommended.basis)
    unused = [evidence.resampled.get(kind, Rate()).miss for kind in ("credible", "recommended")]
    ignored = not resampled and max(unused) > COVERS * nominal
    set_aside = ("sparse" if sparse else "unconfirmed") * ignored
    low = recommended.is_short(nominal, limit)
    return Verdict(
        credible, cause, rate, recommended, low, wrong, set_aside, frozenset(undecided), evidence
    )


type _Found = tuple[str, str, Rate, bool]
"""The verdict, its cause, the rate behind it, and whether it is settled."""


def _obstacle(evidence: Evidence) -> str:
    """Why the simulation itself says little."""
    if evidence.separated:
        return "separated"
    if evidence.unbounded:
        return "unbounded"
    return "unfitted" * (evidence.simulated["credible"].failed > MOST_UNFITTED)


def _under_wrong_model(evidence: Evidence, rate: Rate) -> _Found:
    """Never `covers`: the jackknife already puts the miss rate past that."""
    limit, simulated = FAILS * (1 - evidence.level), evidence.simulated["credible"]
    if evidence.traits.sampling_weights:
        cause = "weights"
    elif evidence.dependence and evidence.dependence.evident:
        cause = "clusters"
    else:
        cause = "dispersion" if evidence.noise and evidence.noise.dispersion > 1 else "noise"
    # A measured failure outranks a milder figure, and one implied by a few clusters' jackknife.
    if simulated.least >= limit and (
        rate.least < limit or (cause, rate.basis) == ("clusters", "implied")
    ):
        rate = simulated
    fails = rate.least >= limit
    return "fails" if fails else "borderline", cause, rate, fails or rate.most < limit


def _under_model(evidence: Evidence, vouching: Rate, blind: bool) -> _Found:
    """The simulation can condemn alone. It vouches only if nothing is left in doubt."""
    nominal, dependence = 1 - evidence.level, evidence.dependence
    rate, doubt = evidence.simulated["credible"], _doubt(evidence)
    if rate.is_short(nominal, COVERS):
        if dependence and not dependence.evident:  # then the cluster effects may not be real
            return "unchecked", "few_clusters", rate, rate.least > COVERS * nominal
        cause = "clusters" if dependence else "prior" if evidence.pull.matters else "sample"
        verdict = rate.verdict(nominal)
        between = rate.most < FAILS * nominal and rate.least > COVERS * nominal
        return verdict, cause, rate, verdict == "fails" or between
    if doubt:
        return "unchecked", doubt, vouching, rate.most < FAILS * nominal
    if vouching.verdict(nominal) == "covers":
        return "covers", "", vouching, True
    if blind:
        return "unchecked", "few_clusters", vouching, not vouching.least <= COVERS * nominal
    return "borderline", "unsettled", rate, False


def _doubt(evidence: Evidence) -> str:
    """What the credible interval rests on that the data cannot confirm."""
    traits, noise, harm = evidence.traits, evidence.noise, HARM * (1 - evidence.level)
    if traits.sampling_weights:
        return "weights"
    if "robust" not in evidence.simulated:
        return "untested"
    if traits.assumes_trials:
        return "trials"
    if np.isnan(evidence.units):
        return "carried"
    if noise is None:
        return "unsettled"
    if evidence.pull.worst_miss(evidence.level) > harm:
        return "prior"
    if not implied_miss(noise.most, evidence.level) <= harm:
        return "few_clusters" if traits.cluster else "few_groups" if traits.grouping else "few_rows"
    return ""


def _too_sparse(evidence: Evidence) -> bool:
    """Whether so few rows or clusters bear on the target that resamples often lose them."""
    lost = evidence.resampled.get("recommended", Rate()).failed > (1 - evidence.level) / 2
    grouped = evidence.traits.cluster or evidence.traits.grouping
    return lost or bool(grouped and evidence.units < FEWEST_UNITS)
