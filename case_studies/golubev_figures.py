"""Figures 1 to 3 of Golubev (2020): adaptive cutoffs against the oracle's, over signal strengths.

Run: python case_studies/golubev_figures.py [--quick] [--output DIR]
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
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
COLOURS = dict(zip(RULES, ("#c8571b", "#1b8a5a", "#1f5fa8", "#8b4aa8"), strict=True))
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
    figure = Figure(figsize=(9, 6.4), layout="constrained")
    panels = figure.subplots(2, 2, sharex=True)
    for ax, (norm, law) in zip(panels.flat, product(NORMS, LAWS), strict=True):
        for name in names:
            line = risks.loc[norm, name, beta, law]
            ax.errorbar(line.index, line.ratio, 2 * line.mcse, color=COLOURS[name], label=name)
        ax.axhline(1, color="grey", linestyle=":")
        ax.set(xscale="log", title=f"{law} terms", xlabel="Amplitude A", ylabel=f"Risk / {norm}")
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    figure.suptitle(f"Figure {number}: beta = {beta:g} (bars: 2 Monte Carlo errors)")
    return figure


def judge(claim: str, ratios: pd.DataFrame, low: float = 0, high: float = 1) -> str:
    """A table row. A setting counts for or against only when it is two errors clear of the line."""
    least, most = ratios.ratio - 2 * ratios.mcse, ratios.ratio + 2 * ratios.mcse
    held, failed = ((least > low) & (most < high)).sum(), ((most < low) | (least > high)).sum()
    if held and failed:
        verdict = ("**Mostly fails**", "**Mixed**", "Mostly holds")[3 * held // (held + failed)]
    else:
        verdict = "Holds" if held else "**Fails**" if failed else "Undecided"
    span = f"{ratios.ratio.min():.2f} to {ratios.ratio.max():.2f}"
    return (
        f"| {claim} | {span} | {ratios.mcse.max():.3f} | {held}, {failed}, "
        f"{len(ratios) - held - failed} | {verdict} |"
    )


def claims(table: pd.DataFrame, risks: pd.DataFrame) -> list[str]:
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


def page(table: pd.DataFrame, risks: pd.DataFrame, replicates: int) -> str:
    gain = ratio(table, THREE, TWO).loc[1.1]
    ahead = gain[gain.ratio + 2 * gain.mcse < 1].reset_index()
    where = {law: ", ".join(map(str, ahead.A[ahead.law == law])) or "none" for law in LAWS}
    spans = {norm: risks.loc[norm].ratio.agg(["min", "max"]).map("{:.2f}".format) for norm in NORMS}
    rows = "\n".join(claims(table, risks))
    pictures = "\n\n".join(f"![Figure {number}](figure_{number}.png)" for number in FIGURES)
    return f"""# Golubev's figures 1 to 3

Whether an adaptive cutoff "beats the oracle" depends on what its risk is divided by. Against the
oracle's mean absolute error, which is the paper's stated ratio, the rules' risks run from
{" to ".join(spans[NORMS[0]])}. Against the oracle's criterion `|bias| + sigma V`, a generous
bound on that error, they run from {" to ".join(spans[NORMS[1]])}.

| The paper's claim | Ratio of risks | Largest MCSE | Settings for, against, undecided | Verdict |
|---|---|---|---|---|
{rows}

At beta 1.1, depth 3 beats depth 2 at these amplitudes: {where["normal"]} for normal terms;
{where["uniform"]} for uniform terms.

{pictures}

## Method

`theta_k = A k^-beta zeta_k` is drawn afresh in each of {replicates:,} replicates (seed {SEED}),
with zeta standard normal or uniform on (0, 1), and sigma = 1. The paper gives neither its grid, its
length, its uniform law nor the plotted values. Here h = 0.1, and the functional is the sum of
{LENGTH} terms. A setting is decided when its ratio is two Monte Carlo errors (MCSE) clear of the
claim's limit. Every plotted value is in [risks.csv](risks.csv).

Source: G. K. Golubev, *On adaptive estimation of linear functionals from observations against
white noise*, Problems of Information Transmission, 2020, section 3.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="500 replicates at 4 amplitudes")
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parent / "output" / "golubev_figures"
    )
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)

    replicates = 500 if options.quick else 30_000
    amplitudes = [1, 10, 100, 1000] if options.quick else [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000]
    table = simulate(amplitudes, replicates)
    risks = pd.concat(
        {(norm, name): ratio(table, name, norm) for norm, name in product(NORMS, RULES)},
        names=["divided_by", "rule"],
    ).sort_index()
    risks.to_csv(options.output / "risks.csv", float_format="%.4f")
    for number in FIGURES:
        draw(risks, number).savefig(options.output / f"figure_{number}.png", dpi=110)
    (options.output / "README.md").write_text(page(table, risks, replicates), encoding="utf-8")
    print(f"Wrote {options.output / 'README.md'}")


if __name__ == "__main__":
    main()
