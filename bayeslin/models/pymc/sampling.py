"""A density's modes as pieces for importance sampling, and NUTS on the same density."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np
from scipy.special import softmax

from bayeslin.arrays import Floats
from bayeslin.inference.effort import FIT, Effort
from bayeslin.inference.gaussian import Gaussian
from bayeslin.inference.newton import NEGLIGIBLE
from bayeslin.inference.nuts import Chains, function_model, run_nuts
from bayeslin.inference.proposal import Piece, Proposal, grid_of, split, territories
from bayeslin.models.pymc.density import Density
from bayeslin.models.pymc.modes import Peak

_CROSSINGS = 20
"""A chain that passes between modes this often has found their proportions for itself."""


def weighty(modes: Sequence[Peak]) -> list[Peak]:
    """The highest mode, and the others whose mass matters."""
    most = max(mode.log_mass for mode in modes)
    return [modes[0], *(mode for mode in modes[1:] if mode.log_mass > most + NEGLIGIBLE)]


def pieces_of(density: Density, modes: Sequence[Peak]) -> tuple[list[Piece], Floats]:
    """A piece for each mode, and Laplace's approximation to their shares."""

    def log_density(points: Floats) -> Floats:
        """Over one turn of each angle."""
        return np.where(density.graph.wraps(points, modes[0].point), -np.inf, density.log(points))

    log_grid, cost = grid_of(log_density), density.cost
    whole = [Piece(log_grid, Proposal(mode.point, mode.gaussian.root), cost) for mode in modes]
    log_mass = np.array([mode.log_mass for mode in modes])
    return split(whole, log_mass), softmax(log_mass)


def sample(
    density: Density,
    homes: Sequence[Gaussian],
    rng: np.random.Generator,
    effort: Effort,
) -> Chains:
    """Chains that start scattered about each Gaussian in turn. The first one whitens theta.

    nutpie is given the compiled density as a function, which saves compiling the model again.
    """
    centre, root = homes[0].mean, homes[0].root
    function, data, size = density.functions.value_and_gradient, density.data, len(centre)

    def whitened(z: Floats) -> tuple[Floats, Floats]:
        value, gradient = function(centre + root @ z, *data)
        return value, gradient @ root

    def chain(home: Gaussian) -> Chains:
        step = home.root @ rng.standard_normal(size)
        trials = home.mean + np.outer([2, 1, 0.3, 0.01], step)
        # A start far down a steep side would spend the warm-up coming back.
        near = density.log(trials) > density.at(home.mean)[0] - 10 * size - 10
        start = np.linalg.solve(root, np.vstack([trials[near], home.mean])[0] - centre)
        model = function_model(whitened, centre, root, lambda _: start)
        return run_nuts(model, rng, replace(effort, chains=1, cores=1))

    # One call a chain: each has its own start, and threads would only queue for the interpreter.
    turns = cycle(homes)
    runs = [chain(next(turns)) for _ in range(max(effort.chains, len(homes)))]
    diverging = np.vstack([run.stats["diverging"] for run in runs])
    return Chains(np.vstack([run.draws for run in runs]), {"diverging": diverging})


def balanced(
    density: Density, modes: Sequence[Peak], draws: Floats, rng: np.random.Generator
) -> Floats:
    """(chain, draw, theta) draws that visit each mode as often as its mass says.

    Chains that do not cross between modes show the shape of each, but their numbers in each are
    an accident of where they started. So importance sampling weighs the modes, the draws are
    dealt out again in their own order, and a mode with too few gets a chain of its own.
    """
    if len(modes) < 2:
        return draws
    proposals = [Proposal(mode.point, mode.gaussian.root) for mode in modes]
    rough = np.array([mode.log_mass for mode in modes])

    def homes(points: Floats) -> np.ndarray:
        claims = territories(proposals, rough, points)
        return (claims + rng.gumbel(size=claims.shape)).argmax(axis=0)

    home = homes(draws)
    if (np.diff(home) != 0).sum(axis=1).min() >= _CROSSINGS:
        return draws
    pieces = pieces_of(density, modes)[0]
    mass = softmax([piece.tuned(rng).sample(rng, 2048).log_mass for piece in pieces])
    dealt, out = rng.choice(len(modes), home.shape, p=mass), np.empty_like(draws)
    for k, mode in enumerate(modes):
        hand, wanted = draws[home == k], (dealt == k).sum()
        if wanted > len(hand):
            effort = replace(FIT, chains=1, draws=2 * int(wanted - len(hand)) + 100)
            more = sample(density, [mode.gaussian], rng, effort).draws
            more = density.graph.near(more, modes[0].point)
            hand = np.vstack([hand, more[homes(more) == k], mode.point])
        out[dealt == k] = np.resize(hand, (wanted, draws.shape[-1]))
    return out


def about(point: Floats) -> Gaussian:
    """Where to start chains when no mode gives a scale."""
    return Gaussian(point, 0.25 * np.eye(len(point)))
