"""A flat PyMC prior on a vector that keeps its own units, yet is sampled in whitened ones."""

from typing import Any

import pytensor.tensor as pt
from pymc.distributions.distribution import Continuous
from pymc.logprob.transforms import Transform
from pytensor.tensor.random.op import RandomVariable


class _Whitening(Transform):
    """value = centre + root @ u, so that the sampler sees a posterior close to N(0, I)."""

    name = "whitened"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        centre, root = inputs[-2:]
        return pt.linalg.solve(root, value - centre, b_ndim=1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        centre, root = inputs[-2:]
        return centre + (root * value[..., None, :]).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value.sum(axis=-1))  # a constant


class _FlatVector(RandomVariable):
    name = "flat"
    signature = "(p),(p,p)->(p)"
    dtype = "floatX"
    _print_name = ("Flat", "\\operatorname{Flat}")

    @classmethod
    def rng_fn(cls, *_: Any) -> Any:
        raise NotImplementedError("A flat prior cannot be sampled.")


class WhitenedFlat(Continuous):
    """`centre` and `root` set only the sampler's coordinates, never the density."""

    rv_op = _FlatVector()

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return super().__new__(cls, *args, default_transform=_Whitening(), **kwargs)

    @classmethod
    def dist(cls, centre: Any, root: Any, **kwargs: Any) -> Any:
        return super().dist([centre, root], **kwargs)

    def support_point(self, size: Any, centre: Any, root: Any) -> Any:
        return centre

    def logp(self: Any, centre: Any, root: Any) -> Any:
        return pt.zeros_like(self.sum(axis=-1))
