"""Small panels and matched sets, and independent descriptions of them."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

RESPONSES = {"gaussian": "y", "poisson": "count", "binomial": "event"}


def panel(firms=14, years=6, seed=0, level=1.0):
    """Unbalanced and shuffled, with an x that follows the firms' effects."""
    rng = np.random.default_rng(seed)
    cells = rng.permutation(firms * years)[: firms * years * 6 // 7]
    firm, year = np.divmod(cells, years)
    effect, n = rng.normal(size=firms), len(cells)
    x, z = effect[firm] + rng.normal(size=n), rng.uniform(-2, 2, n)
    eta = 0.4 * x - 0.2 * z + 0.6 * effect[firm] + 0.1 * (year - years / 2)
    columns = {"firm": firm, "year": year, "region": firm % 5, "x": x, "z": z}
    return pd.DataFrame(columns).assign(
        shift=rng.integers(3, size=n),
        copies=rng.integers(1, 4, n),
        exposure=rng.uniform(1, 2, n),
        y=eta + rng.normal(size=n),
        count=rng.poisson(np.exp(eta + level)),
        event=1 * (rng.random(n) < expit(eta)),
    )


def enumerated(table, columns, coefficients):
    """The conditional log likelihood at each row of `coefficients`, by listing every outcome."""
    total = 0.0
    for _, rows in table.groupby("firm"):
        x, y = rows[columns].to_numpy(), rows["event"].to_numpy()
        sums = np.array([x[list(at)].sum(0) for at in combinations(range(len(y)), y.sum())])
        total = total + coefficients @ (y @ x) - logsumexp(coefficients @ sums.T, axis=-1)
    return total


def pairs(up, down, both=0, neither=0):
    """Matched pairs in which only the case is exposed, only the control, both or neither."""
    x = np.repeat([[1, 0], [0, 1], [1, 1], [0, 0]], [up, down, both, neither], axis=0)
    columns = {"firm": np.arange(x.size) // 2, "x": x.ravel(), "event": np.tile([1, 0], len(x))}
    return pd.DataFrame(columns)


def quantiles(grid, log_density, probabilities=(0.025, 0.975)):
    mass = np.exp(log_density - log_density.max())
    return np.interp(probabilities, (np.cumsum(mass) - mass / 2) / mass.sum(), grid)
