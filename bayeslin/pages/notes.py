"""What a reader must know about one recommended interval, in words."""

import math

from bayeslin.models.traits import Traits
from bayeslin.results.intervals import Estimate


def unit(traits: Traits) -> str:
    """What the jackknife leaves out, one at a time."""
    return "cluster" if traits.cluster else "group" if traits.grouping else "row"


def note(found: Estimate, traits: Traits, *, prior: bool) -> str:
    """Why there is no interval, or what is unusual about it. `prior` says to mention the user's."""
    if found.undefined:
        return (
            "No interval: this target is undefined at the estimate, as a ratio is when one of its "
            "means is not above zero. Use a difference, or report its parts."
        )
    if math.isnan(found.estimate):
        return "No interval: the data leave nothing from which to judge this target's error."
    if found.carried:
        return (
            f"No interval: one {unit(traits)} carries this target, so the data cannot show how "
            f"much it would vary with another {unit(traits)}."
        )
    said = []
    if math.isinf(found.lower) or math.isinf(found.upper):
        said.append("Unbounded: the data do not rule out a denominator of zero.")
    if found.separated:
        said.append(
            "The data are separated, so at least one end rests on the interval's own prior."
        )
    if traits.assumes_trials:
        said.append("The rows are too few to confirm that their trials are independent.")
    if prior:
        said.append("Your prior on the coefficients is set aside.")
    return " ".join(said)
