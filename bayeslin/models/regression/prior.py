"""The user's prior, resolved to one normal (or flat) term per parameter."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayeslin.arguments import one_of
from bayeslin.arrays import Floats
from bayeslin.data import Design
from bayeslin.errors import InputError
from bayeslin.families import Family, Parameter
from bayeslin.priors import LogNormal, Normal, PriorLike, names_groups


@dataclass(frozen=True, eq=False)
class Prior:
    coefficients: Mapping[str, Normal]
    """Linear coefficients that are not named here are flat."""
    parameters: Mapping[Parameter, LogNormal]
    """Scales that are not named here are flat on the log scale."""
    jeffreys: bool = False
    strict: bool = False
    """Whether the user insisted on a flat prior, which rules out the fallback under separation."""
    matching: bool = False
    """Whether it is the one target's probability-matching prior. Where that is not flat, `jeffreys`
    is true as well, since it too is a function of the Fisher information."""

    def normal_terms(self, names: tuple[str, ...], family: Family) -> tuple[Floats, Floats]:
        """The mean and 1/sd for each of these coefficients, then for each free parameter's log."""
        terms = [self.coefficients.get(name) for name in names]
        scales = [self.parameters.get(each) for each in family.free]
        mean = [term.mean if term else 0.0 for term in terms]
        mean += [math.log(term.median) if term else 0.0 for term in scales]
        return np.array(mean), np.array([1 / term.sd if term else 0 for term in [*terms, *scales]])


def resolve_prior(prior: PriorLike, design: Design, family: Family) -> Prior:
    """Flat on coefficients and log scales unless `prior` says otherwise; weak on shapes."""
    parameters = {
        each: LogNormal(math.exp(each.prior[0]), each.prior[1])
        for each in family.free
        if each.prior
    }
    if prior is None:
        return Prior({}, parameters)
    if isinstance(prior, str):
        if one_of("prior", prior, ("flat", "jeffreys", "matching")) == "flat":
            return Prior({}, parameters, strict=True)
        shaped = any(each.limits for each in family.parameters) and not family.flat_information
        if prior == "matching" and (shaped or not family.plain):
            raise InputError(
                f'prior="matching" is not offered for this {family.name} model. Leave prior unset: '
                "model.intervals() gives the matched interval without it."
            )
        if shaped:
            raise InputError(
                f"Jeffreys' prior for the {family.name} family would depend on its shape. "
                "Use the default prior, or bl.priors.Normal."
            )
        return Prior({}, parameters, not family.flat_information, matching=prior == "matching")
    if isinstance(prior, Normal):
        names = design.names[design.intercept and not prior.intercept :]
        return Prior(dict.fromkeys(names, prior), parameters)
    if not isinstance(prior, Mapping):
        raise InputError(
            'prior must be None, "flat", "jeffreys", "matching", bl.priors.Normal(...) or a '
            f"mapping from names to priors; got {prior!r}."
        )
    return _from_mapping(prior, design, family, parameters)


def _from_mapping(
    prior: Mapping[str, object],
    design: Design,
    family: Family,
    parameters: dict[Parameter, LogNormal],
) -> Prior:
    coefficients: dict[str, Normal] = {}
    for name, term in prior.items():
        if design.groups and names_groups(name):  # the model with the effects reads these
            continue
        parameter = next((each for each in family.free if name in (each.name, each.role)), None)
        if parameter and (name not in design.names or isinstance(term, LogNormal)):
            if isinstance(term, LogNormal):
                parameters[parameter] = term
            elif term != "flat" or parameter.prior:
                raise InputError(
                    f"{name} is positive, so its prior must be bl.priors.LogNormal(median, sd); "
                    f"got {term!r}."
                )
            continue
        names = design.coefficients_of(str(name))
        if isinstance(term, Normal):
            coefficients.update(dict.fromkeys(names, term))
        elif term != "flat":
            raise InputError(
                f'The prior for {name} must be bl.priors.Normal(...) or "flat"; got {term!r}.'
            )
    return Prior(coefficients, parameters)
