"""A model's targets, less some of them."""

from dataclasses import dataclass

from bayeslin import targets
from bayeslin.families import Family
from bayeslin.targets.base import Request, Target
from bayeslin.terms.matrix import ModelMatrix


@dataclass(frozen=True)
class Omitting(Request):
    """By name, since one request can give several targets. No user asks for it, or saves it."""

    wanted: "targets.TargetLike"
    names: tuple[str, ...]

    def resolve(self, matrix: ModelMatrix, family: Family) -> list[Target]:
        whole = targets.resolve_targets(self.wanted, matrix, family)
        return [each for each in whole.members if each.name not in self.names]
