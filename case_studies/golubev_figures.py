"""Golubev's figures 1 to 3: adaptive cutoffs against the oracle's.

The source is section 3 of G. K. Golubev, *On adaptive estimation of linear functionals from
observations against white noise*, Problems of Information Transmission, 2020. The terms
`theta_k = A k^-beta zeta_k` are drawn afresh in each replicate, with zeta standard normal or
uniform on (0, 1), and sigma = 1. The paper gives neither its grid, its length, its uniform law nor
the plotted values. Here h = 0.1, and the functional is the sum of all the terms.
"""

from itertools import product

import numpy as np
import pandas as pd
from common import COLOURS, RULE, Page, legend, panels
from matplotlib.figure import Figure

from bayeslin import cutoff

LENGTH, BATCH, SEED = 3000, 250, 2020
BETAS, LAWS = (2.0, 1.1), ("normal", "uniform")
AKAIKE, LEPSKI, TWO, THREE = (
    "Akaike",
    "Goldenshluger-Lepski",
    "Golubev, depth 2",
    "Golubev, depth 3",
)
RULES = {
    AKAIKE: {"rule": "akaike"},
    LEPSKI: {"rule": "goldenshluger_lepski"},
    TWO: {"depth": 2},
    THREE: {"depth": 3},
}
COLOUR = dict(zip(RULES, COLOURS, strict=False))
NORMS = ("oracle's error", "oracle's criterion")
FIGURES = {
    1: (2.0, [AKAIKE, LEPSKI, TWO]),
    2: (1.1, [AKAIKE, LEPSKI, TWO]),
    3: (1.1, [AKAIKE, TWO, THREE]),
}


def losses(theta: np.ndarray, noise: np.ndarray) -> pd.DataFrame:
    """By replicate: each rule's absolute error, the oracle's, and the oracle's criterion."""
    y, truth, best = theta + noise, theta.sum(axis=1), cutoff.oracle(theta, 1.0)
    kept = noise[:, : best.cutoff.max()].cumsum(axis=1)[np.arange(len(y)), best.cutoff - 1]
    errors = {name: cutoff.select(y, 1.0, **RULES[name]).estimate - truth for name in RULES}
    errors |= dict(zip(NORMS, (best.bias + kept, best.criterion), strict=True))
    return pd.DataFrame(errors).abs()


def simulate(amplitudes: list[int], replicates: int) -> pd.DataFrame:
    """The losses by beta, law and amplitude. All settings share the same random numbers."""
    rng, shape = np.random.default_rng(SEED), (BATCH, LENGTH)
    frames = []
    for _ in range(replicates // BATCH):
        noise = rng.standard_normal(shape)
        zeta = {"normal": rng.standard_normal(shape), "uniform": rng.random(shape)}
        for beta, law, amplitude in product(BETAS, LAWS, amplitudes):
            theta = amplitude * np.arange(1, LENGTH + 1) ** -beta * zeta[law]
            frames.append(losses(theta, noise).assign(beta=beta, law=law, A=amplitude))
    return pd.concat(frames).set_index(["beta", "law", "A"]).sort_index()


def ratio(table: pd.DataFrame, top: str, bottom: str) -> pd.DataFrame:
    """By setting: the ratio of two mean losses, and its MCSE by the delta method for pairs."""

    def of(rows: pd.DataFrame) -> pd.Series:
        value = rows[top].mean() / rows[bottom].mean()
        mcse = (rows[top] - value * rows[bottom]).sem() / rows[bottom].mean()
        return pd.Series({"ratio": value, "mcse": mcse})

    return table.groupby(table.index.names).apply(of)


def draw(risks: pd.DataFrame, number: int) -> Figure:
    beta, names = FIGURES[number]
    figure, axes = panels(2, 2, height=6.4, sharex=True)
    for ax, (norm, law) in zip(axes.flat, product(NORMS, LAWS), strict=True):
        for name in names:
            line = risks.loc[norm, name, beta, law]
            ax.errorbar(line.index, line.ratio, 2 * line.mcse, color=COLOUR[name], label=name)
        ax.axhline(1, **RULE)
        ax.set(xscale="log", title=f"{law} terms", xlabel="Amplitude A", ylabel=f"Risk / {norm}")
    legend(figure, ax)
    figure.suptitle(f"Figure {number}: beta = {beta:g}")
    return figure


def span(ratios: pd.DataFrame) -> str:
    return f"{ratios.ratio.min():.2f} to {ratios.ratio.max():.2f} (at most {ratios.mcse.max():.3f})"


def judge(claim: str, ratios: pd.DataFrame, low: float = 0, high: float = 1) -> dict[str, str]:
    """A table row. A setting counts for or against only when it is two errors clear of the line."""
    least, most = ratios.ratio - 2 * ratios.mcse, ratios.ratio + 2 * ratios.mcse
    held, failed = ((least > low) & (most < high)).sum(), ((most < low) | (least > high)).sum()
    if held and failed:
        verdict = ("**Mostly fails**", "**Mixed**", "Mostly holds")[3 * held // (held + failed)]
    else:
        verdict = "Holds" if held else "**Fails**" if failed else "Undecided"
    return {
        "The paper's claim": claim,
        "Ratio of risks": span(ratios),
        "Settings for, against, undecided": f"{held}, {failed}, {len(ratios) - held - failed}",
        "Verdict": verdict,
    }


def claims(table: pd.DataFrame, risks: pd.DataFrame) -> list[dict[str, str]]:
    def against(name: str, others: list[str], beta: float, law: str | slice) -> pd.DataFrame:
        return pd.concat(ratio(table, name, other).loc[beta].loc[law] for other in others)

    def to_oracle(norm: str) -> pd.DataFrame:
        return pd.concat(risks.loc[norm, name, 2.0] for name in FIGURES[1][1])

    both, rivals = slice(None), [LEPSKI, TWO]
    return [
        judge(
            "Beta 2: the three rules are equivalent (depth 2 within 10% of each other rule)",
            against(TWO, [AKAIKE, LEPSKI], 2.0, both),
            1 / 1.1,
            1.1,
        ),
        *(judge(f"Beta 2: they beat the {norm}", to_oracle(norm)) for norm in NORMS),
        judge(
            "Beta 1.1, normal: Akaike beats the other two", against(AKAIKE, rivals, 1.1, "normal")
        ),
        judge("Beta 1.1, uniform: depth 2 beats Akaike", against(TWO, [AKAIKE], 1.1, "uniform")),
        *(
            judge(f"Beta 1.1, {law}: depth 3 beats depth 2", against(THREE, [TWO], 1.1, law))
            for law in LAWS
        ),
    ]


def main() -> None:
    page = Page(__doc__)
    replicates = page.size(30_000, BATCH)
    amplitudes = page.size([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000], [1, 30, 1000])
    table = simulate(amplitudes, replicates)
    risks = pd.concat(
        {(norm, name): ratio(table, name, norm) for norm, name in product(NORMS, RULES)},
        names=["divided_by", "rule"],
    ).sort_index()
    risks.to_csv(page.folder / "risks.csv", float_format="%.4f")
    page.text(
        f"""Whether an adaptive cutoff "beats the oracle" depends on what its risk is divided by.
        Against the oracle's mean absolute error, which is the paper's stated ratio, the rules'
        risks run from {span(risks.loc[NORMS[0]])}. Against the oracle's criterion
        `|bias| + sigma V`, a generous bound on that error, they run from
        {span(risks.loc[NORMS[1]])}. Each setting has {replicates:,} replicates of {LENGTH} terms,
        and is decided when its ratio is two MCSE clear of the claim's limit."""
    )
    page.table(pd.DataFrame(claims(table, risks)))
    gain = ratio(table, THREE, TWO).loc[1.1]
    ahead = gain[gain.ratio + 2 * gain.mcse < 1].reset_index()
    where = {law: ", ".join(map(str, ahead.A[ahead.law == law])) or "none" for law in LAWS}
    page.text(
        f"""At beta 1.1, depth 3 beats depth 2 at these amplitudes: {where["normal"]} for normal
        terms; {where["uniform"]} for uniform terms. Every plotted value is in
        [risks.csv](risks.csv)."""
    )
    for number in FIGURES:
        page.figure(draw(risks, number), f"figure_{number}", f"Figure {number}")
    page.write()


if __name__ == "__main__":
    main()
