"""How flat must a Gaussian prior be?

In the regression of Panov's section 4.1, the noise is Gaussian with a known sd and the p columns
are orthonormal. Under a flat prior the posterior is exactly the Bernstein-von Mises Gaussian, so
all of the distance comes from the prior, and it has a closed form to set beside Theorem 10. Widths
and true values are in standard errors.
"""

import numpy as np
import pandas as pd
from common import RULE, Page, panels
from scipy.optimize import brentq
from scipy.stats import ncx2

import bayeslin as bl

TOLERANCE = 0.05
CONFIDENCE = 0.95


def exact_distance(width, p, length2):
    """The TV between N(y, I) and the posterior under N(0, width^2 I), given |y|^2.

    The posterior's density is the higher one on a ball about zero.
    """
    shrink = 1 / (1 + width**-2.0)
    radius2 = shrink * length2 - p * np.log(shrink) * width**2
    return ncx2.cdf(radius2 / shrink, p, shrink * length2) - ncx2.cdf(radius2, p, length2)


def exact_quantile(width, p, truth):
    """The distance that 95% of data sets stay below. It grows with |y|^2."""
    return exact_distance(width, p, ncx2.ppf(CONFIDENCE, p, p * truth**2))


def theorem_tau(p, truth):
    """Theorem 10's tau, as a function of the prior's width."""
    z_b = bl.theory.iid_conditions(np.eye(p), 0, n=1, delta=0, confidence=CONFIDENCE).z_b
    unit = bl.theory.flatness(np.eye(p), np.eye(p), np.full(p, truth))
    return lambda width: bl.theory.Flatness(unit.eigenvalues / width**2, unit.offsets).tau(z_b)


def width_needed(distance):
    return np.exp(brentq(lambda log: distance(np.exp(log)) - TOLERANCE, 0.4, 8))


def widths(p, truth):
    exact = width_needed(lambda width: exact_quantile(width, p, truth))
    bound = width_needed(theorem_tau(p, truth))
    return {
        "true value": truth,
        "p": p,
        "one coefficient, exact": width_needed(lambda width: exact_quantile(width, 1, truth)),
        "all coefficients, exact": exact,
        "Theorem 10": bound,
        "ratio": bound / exact,
    }


def through_a_model(width, p, truth, rng):
    """The same problem as a table, to confirm that the product measures the exact distance."""
    x = np.linalg.qr(rng.standard_normal((200, p)))[0]
    y = x @ np.full(p, truth) + rng.standard_normal(len(x))
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    model = bl.Model("y ~ 0 + .", table, scale=1.0, target="x0", prior=bl.priors.Normal(sd=width))
    joint = bl.check(model, seed=1).joint
    return {
        "prior sd": width,
        "exact": exact_distance(width, p, np.sum((y @ x) ** 2)),
        "measured": joint.value,
        "measured_mcse": joint.mcse,
        "tau (plug-in)": model.bounds().summary()["tau"].iloc[0],
    }


def draw(dimensions, truths):
    figure, axes = panels(2, sharey=True)
    grid = np.geomspace(1.5, 150, 60)
    for ax, truth in zip(axes, truths, strict=True):
        for p in dimensions:
            (line,) = ax.loglog(grid, exact_quantile(grid, p, truth), label=f"p = {p}")
            ax.loglog(grid, list(map(theorem_tau(p, truth), grid)), "--", color=line.get_color())
        ax.axhline(TOLERANCE, **RULE)
        ax.set(xlabel="prior sd, in standard errors", ylim=(1e-3, 1))
        ax.set_title(f"Every coefficient is {truth:g} standard errors")
    axes[0].set_ylabel("TV: exact (solid), Theorem 10 (dashed)")
    axes[0].legend()
    return figure


def main():
    page = Page(__doc__)
    dimensions, truths = page.size((1, 10, 100, 1000), (1, 10, 100)), (0.0, 3.0)
    page.figure(draw(dimensions, truths), "prior_flatness", "Distance against the prior's width")
    table = pd.DataFrame([widths(p, truth) for truth in truths for p in dimensions])
    page.text(
        f"The prior sd at which the TV stays below {TOLERANCE} for {CONFIDENCE:.0%} of data sets:"
    )
    page.table(table, digits=1)
    large = table[(table["true value"] > 0) & (table["p"] >= 10)]
    exact, bound = np.polyfit(
        np.log(large["p"]), np.log(large[["all coefficients, exact", "Theorem 10"]]), 1
    )[0]
    page.text(
        f"Theorem 10's tau asks for a prior {table['ratio'].min():.1f} to "
        f"{table['ratio'].max():.1f} times as wide as the exact distance does. From p = 10, the "
        f"width needed grows as p to the power {exact:.2f} (exact) and {bound:.2f} (theorem), "
        "against the 0.25 that section 4.1's condition on (sigma / tau)^4 p implies. The theorem "
        "charges one coefficient for all p, although in this design its marginal does not depend "
        "on p at all."
    )
    rng = np.random.default_rng(1)
    page.text("Ten coefficients of 3 standard errors, through `bl.check` and `model.bounds()`:")
    page.table(pd.DataFrame([through_a_model(sd, 10, 3.0, rng) for sd in (3.0, 10.0, 30.0)]), 4)
    page.write()


if __name__ == "__main__":
    main()
