"""A snapshot of a PyMC model: symbolic functions of one unconstrained vector, theta."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from bayeslin.arrays import Floats, Mask

type Data = tuple[np.ndarray, ...]
"""A value for each observed variable."""


@dataclass(frozen=True)
class Free:
    """A free variable, and its place in theta."""

    name: str
    shape: tuple[int, ...]
    transform: str
    """PyMC's name for the map to the unconstrained scale; empty if there is none."""
    value_name: str
    """PyMC's name for the unconstrained variable, such as `sigma_log__`."""
    value_shape: tuple[int, ...]
    start: int

    @property
    def place(self) -> range:
        return range(self.start, self.start + math.prod(self.value_shape))


@dataclass(frozen=True, eq=False)
class Graph:
    free: tuple[Free, ...]
    observed: dict[str, np.ndarray]
    potentials: tuple[str, ...]
    unexplained: tuple[str, ...]
    """The potentials whose names do not say that they are priors."""
    coords: dict[str, list[tuple[Any, ...] | None]]
    """For each named variable, the labels along each axis that has some."""
    starts: Floats
    """PyMC's initial point, then points scattered about it or drawn from the prior."""
    theta: Any
    data: list[Any]
    log_density: Any
    """Of `theta` and `data`, with the Jacobian."""
    log_prior: Any
    """Its terms but for the observed variables'."""
    log_unexplained: Any
    variables: dict[str, Any]
    """Each free variable and Deterministic in its own units, and each unconstrained variable."""
    constrained: list[Any]
    unconstrained: Any
    """Theta, as a function of `constrained`: a value for each free variable."""
    rngs: list[Any]
    simulated: list[Any]
    """New observations, as a function of `constrained` and `rngs`."""
    unsimulable: str
    """Why `simulated` would not be draws from the model's likelihood; empty if it is."""
    remarks: tuple[str, ...]

    @property
    def size(self) -> int:
        return self.starts.shape[1]

    @property
    def imputed(self) -> list[Free]:
        """The missing values of observed variables, which PyMC makes free variables."""
        missing = {name.removesuffix("_observed") + "_unobserved" for name in self.observed}
        return [each for each in self.free if each.name in missing]

    @cached_property
    def angles(self) -> list[int]:
        """The coordinates of theta in which the density repeats with every full turn."""
        return [i for each in self.free if each.transform == "circular" for i in each.place]

    def near(self, points: Floats, centre: Floats) -> Floats:
        """The same points, with each angle within half a turn of the centre's."""
        if not self.angles:
            return points
        turns = np.zeros(points.shape)
        turns[..., self.angles] = np.round((points - centre)[..., self.angles] / (2 * np.pi))
        return points - 2 * np.pi * turns

    def wraps(self, points: Floats, centre: Floats) -> Mask:
        """Which points lie past that half turn, and so are copies of nearer ones."""
        return (np.abs(points[..., self.angles] - centre[..., self.angles]) > np.pi).any(axis=-1)

    def elements(self, name: str, shape: Sequence[int]) -> list[str]:
        """A name for each element of a variable, by coordinate where it has them."""
        axes = self.coords.get(name) or [None] * len(shape)
        labels = [
            axis if axis and len(set(map(str, axis))) == n else range(n)
            for axis, n in zip(axes, shape, strict=True)
        ]
        return [f"{name}[{', '.join(map(str, at))}]" if at else name for at in product(*labels)]

    def names(self, coordinates: Sequence[int] | np.ndarray) -> str:
        """These coordinates of theta, for a message."""
        every = [
            label
            for each in self.free
            for label in self.elements(
                each.name if each.shape == each.value_shape else each.value_name, each.value_shape
            )
        ]
        listed = [every[i] for i in coordinates]
        if len(listed) > 8:
            listed[7:] = [f"{len(listed) - 7} more"]
        return " and ".join(filter(None, [", ".join(listed[:-1]), listed[-1]]))
