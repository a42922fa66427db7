"""A PyMC model in words, for its report."""

import pymc as pm

from bayeslin.models.pymc.graph import Graph
from bayeslin.models.pymc.targets import Targets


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


def remarks(graph: Graph, targets: Targets, truth: str) -> list[str]:
    where = "its posterior mode" if truth == "fitted" else "the given true values"
    remarks = [f"Coverage is studied by simulating from the model at {where}."]
    if curved := [f"{each.name} ({each.scale})" for each in targets.chosen if each.scale]:
        remarks.append(
            "Intervals are in each variable's own units. The Gaussian and the distance from it "
            f"are on the unconstrained scale for {', '.join(curved)}."
        )
    if graph.potentials:
        remarks.append(
            f"The potentials ({', '.join(graph.potentials)}) count as part of the prior: any data "
            "inside them are not simulated."
        )
    return remarks
