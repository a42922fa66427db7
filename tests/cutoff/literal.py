"""The formulas as they are written, with no thought for speed."""

import math
from fractions import Fraction
from itertools import combinations_with_replacement, pairwise

import numpy as np


def envelope(t, h=0.1, power=1):
    log = math.log(1 + t)
    return math.sqrt(t * (power * log + 2 * math.log(1 + log) / math.log(1 + 1 / h)))


def grid(clock, h):
    """In exact arithmetic, for a clock of integers or fractions; `clock[w]` is t(w)."""
    length = len(clock) - 1
    points = [next(w for w in range(1, length + 1) if clock[w] > 0)]
    for w in range(points[0] + 1, length + 1):
        if clock[w] >= (1 + Fraction(str(h))) * clock[points[-1]]:
            points.append(w)
    return sorted({*points, clock.index(clock[-1]), length})


def chains(points, start, depth):
    later = [w for w in points if w >= start]
    return ((start, *rest) for rest in combinations_with_replacement(later, depth - 1))


def criteria(y, sigma, rule="golubev", depth=2, h=0.1, power=1, weights=None):
    """The criterion by candidate cutoff. Weights must be integers."""
    if rule == "akaike":
        terms = [2 * Fraction(sigma) ** 2 - Fraction(float(term)) ** 2 for term in y]
        return {w: sum(terms[:w]) for w in range(1, len(y) + 1)}
    weights = [1] * len(y) if weights is None else weights
    first = [weight**2 for weight in weights if weight][:10]
    unit = Fraction(sum(first), len(first))
    clock = [sum(weight**2 for weight in weights[:w]) / unit for w in range(len(y) + 1)]
    points = grid(clock, h)

    def noise(t):
        return sigma * math.sqrt(unit) * envelope(t, h, power)

    def link(a, b):
        rise = math.fsum(weights[k] * y[k] for k in range(a, b))
        return max(abs(rise) - noise(clock[b] - (clock[a] if rule == "golubev" else 0)), 0)

    links = {pair: link(*pair) for pair in combinations_with_replacement(points, 2)}
    return {
        w: noise(clock[w])
        + max(
            sum(links[pair] for pair in pairwise(chain))
            for chain in chains(points, w, depth if rule == "golubev" else 2)
        )
        for w in points
    }


def cutoff(*arguments, **options):
    values = criteria(*arguments, **options)
    return min(values, key=values.get)


def noisy(shape, seed=0, amplitude=30):
    """Slowly decaying terms of both signs, in unit noise."""
    rng = np.random.default_rng(seed)
    signal = rng.standard_normal(shape)
    return amplitude * signal / np.arange(1, signal.shape[-1] + 1) + rng.standard_normal(shape)
