"""A PyMC model in words, for its report."""

import pymc as pm

from bayeslin.arrays import Floats
from bayeslin.inference.newton import NOTABLE_SHARE
from bayeslin.models.pymc.graph import Graph
from bayeslin.models.pymc.modes import Search
from bayeslin.targets import Targets


def headline(graph: Graph) -> str:
    count = sum(each.size for each in graph.observed.values())
    sizes = {"parameter": graph.size, "observed value": count}
    listed = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in sizes.items())
    return f"PyMC model of {', '.join(graph.observed)}: {listed}"


def priors(model: pm.Model) -> dict[str, str]:
    """As PyMC prints them."""
    return {
        rv.name: pm.printing.str_for_dist(rv).removeprefix(f"{rv.name} ~ ") for rv in model.free_RVs
    }


def remarks(graph: Graph, targets: Targets) -> list[str]:
    remarks = ["Coverage is studied by simulating from the model, by default at its mode."]
    if curved := [f"{name} ({scale})" for name, scale in targets.scales.items()]:
        remarks.append(
            "Intervals are in each variable's own units. The Gaussian and the distance from it "
            f"are on the unconstrained scale for {', '.join(curved)}."
        )
    if graph.potentials:
        remarks.append(
            f"The potentials ({', '.join(graph.potentials)}) count as part of the prior."
        )
    return [*remarks, *graph.remarks]


def doubts(search: Search, shares: Floats, left_out: int, unused: bool) -> list[str]:
    doubts = []
    if unused:
        doubts.append(
            "The draws in idata are not those of the PyMC model's own variables, which Bambi "
            "rewrites after sampling, so the model was sampled afresh. To reuse them, pass the "
            "Bambi model itself, fitted with omit_offsets=False."
        )
    if len(shares) > 1 and 1 - shares[0] > NOTABLE_SHARE:
        doubts.append(
            f"The posterior has {len(shares)} modes, with about {1 - shares[0]:.0%} of its mass "
            "outside the highest. The Laplace Gaussian describes only that one."
        )
    if search.failures and search.failure.height > search.modes[0].height + 1e-3:
        doubts.append(
            "The Laplace Gaussian is taken at a local mode, and another climb went higher. "
            f"{search.failure.reason}."
        )
    if left_out:
        doubts.append(
            f"{left_out:,} more parameters are in the joint TV but have no row of their "
            "own. Name them in target= to see them."
        )
    return doubts
