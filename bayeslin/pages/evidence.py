"""The page's later sections: MCMC, the sieve, the theory, and the model as fitted."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pandas as pd

from bayeslin.pages.document import Picture, picture
from bayeslin.pages.wording import condition
from bayeslin.plots.groups import group_effects
from bayeslin.plots.posteriors import trace
from bayeslin.plots.sieves import sieve_path, smooth_curve
from bayeslin.results.checks import Check
from bayeslin.results.display import distance, formatted, number
from bayeslin.results.reports import Appendix, Findings
from bayeslin.theory.prediction import GOOD, ROUGH

MAX_TRACES = 2
_REFERENCES = {
    "mle": "the Bernstein-von Mises Gaussian, centred on the maximum-likelihood estimate",
    "laplace": "the Laplace Gaussian, centred on the posterior's mode",
}
_ENGINES = {
    "nuts": "NUTS (nutpie) on the PyMC model",
    "exact": "closed form",
    "importance": "importance sampling",
}
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_CAUSES = ("skewness", "nuisance", "prior")


def drawn(plot: Callable[..., object], *layout: Any, **options: Any) -> Picture:
    """The picture of a function from `bayeslin.plots`, given all its arguments but `ax`."""
    return picture(lambda ax: plot(ax=ax), *layout, **options)


def mcmc(check: Check, plotted: Sequence[str]) -> dict[str, Any] | None:
    if check.health is None:
        return None
    scales = {name: f" ({scale})" for name, scale in check.scales.items()}
    rows = [
        {
            "Target": row.target + scales.get(row.target, ""),
            "Statistic": row.statistic,
            "NUTS": number(row.mcmc, 10 * row.mcmc_mcse),
            "MCSE": number(row.mcmc_mcse, 10 * row.mcmc_mcse),
            "Integrated density": number(row.density, 10 * row.mcmc_mcse),
            "Gap to density, in MCSEs": number(row.z_density, 10),
            "Gaussian": number(row.gaussian, 10 * row.mcmc_mcse),
            "Gap to Gaussian, in MCSEs": number(row.z_gaussian, 10),
        }
        for row in check.mcmc().itertuples()
    ]
    return {
        "health": check.health,
        "table": pd.DataFrame(rows),
        "disagree": [
            name
            for name, each in check.targets.items()
            if each.comparison and not each.comparison.agrees
        ],
        "traces": {
            name: drawn(partial(trace, check, name), (4.3, 2.0)) for name in plotted[:MAX_TRACES]
        },
    }


def sieve(appendix: Appendix, plotted: Sequence[str]) -> dict[str, Any] | None:
    if appendix.sieve is None or appendix.model is None:
        return None
    found, sizes = appendix.sieve.summary(), appendix.model["sizes"]
    rows = [
        {
            "Smooth": row.smooth,
            "Target": row.target,
            "Terms": row.size,
            "nu": number(row.nu, 0.1),
            "rho": _with_noise(row.rho, row.rho_noise),
            "b": _with_noise(row.b, row.b_noise),
            "Bias bound, in standard errors": _with_noise(row.bias_bound, row.bias_noise),
        }
        for row in found.itertuples()
    ]
    paths = appendix.sieve.paths.dropna()
    target = next((name for name in plotted if (paths["target"] == name).any()), None)
    biased = found[found["beyond_noise"].astype(bool)]
    return {
        "table": pd.DataFrame(rows),
        "biased": [
            f"{row.smooth} on {row.target} (up to {row.bias_bound:.2f} standard errors)"
            for row in biased.itertuples()
        ],
        "measured": found["bias_bound"].notna().any(),
        "target": target,
        "sizes": sizes,
        "pictures": {
            label: (
                drawn(partial(smooth_curve, curve, label), (4.3, 2.5)),
                target and drawn(partial(sieve_path, appendix.sieve, label, target), (4.3, 2.5)),
            )
            for label, curve in appendix.smooths.items()
        },
        "conditions": appendix.sieve.conditions,
    }


def groups(appendix: Appendix, level: float) -> dict[str, Any] | None:
    if (found := appendix.groups) is None:
        return None
    effects = partial(group_effects, found, level=level)
    return {
        "table": formatted(found.spread).reset_index().rename(columns=str.capitalize),
        "picture": drawn(effects, (5.4, 4.6), (1.3, 0.48, 0.24, 0.1)),
    }


def theory(check: Check, appendix: Appendix) -> dict[str, Any]:
    bounds = appendix.bounds
    table = check.summary().join(check.causes())
    limits = bounds.summary() if bounds and bounds.applies else None
    sieves = appendix.sieve.summary().dropna(subset="tv_sieve") if appendix.sieve else None
    distances, causes = [], []
    for row in table.itertuples():
        name = row.Index
        bound, bites = ("none applies", "-") if limits is None else _bound(limits.loc[name])
        distances.append(
            {
                "Target": name,
                "Bound": bound,
                "Predicted": distance(row.tv_predicted),
                "Measured": distance(row.tv, row.tv_mcse),
                "Verdict": row.verdict,
                f"Rows for TV {GOOD}": "already"
                if row.tv_predicted <= GOOD
                else _rows(row.n_needed),
                "Rows for a bound below 1": bites,
            }
        )
        parts = {cause.capitalize(): distance(getattr(row, f"tv_{cause}")) for cause in _CAUSES}
        if sieves is not None:
            worst = sieves[sieves["target"] == name].nlargest(1, "tv_sieve")
            pairs = worst[["tv_sieve", "tv_sieve_noise"]].to_numpy()
            parts["Sieve"] = _with_noise(*pairs[0]) if len(pairs) else "-"
        left = distance(row.tv_corrected, row.tv_corrected_mcse)
        causes.append({"Target": name, **parts, "Left after the skew correction": left})
    return {
        "reference": _REFERENCES[check.reference],
        "good": GOOD,
        "rough": ROUGH,
        "distances": pd.DataFrame(distances),
        "vacuous": limits is not None and limits["vacuous"].any(),
        "causes": pd.DataFrame(causes),
        "conditions": bounds.conditions
        if bounds
        else ["Panov's bounds need constants that are not known for this kind of model."],
        "overall": {
            "TV over all parameters": check.joint,
            "Squared shift of the targets' mean": check.moments.mean,
            "Relative error of their covariance": check.moments.covariance,
        },
    }


def facts(findings: Findings, appendix: Appendix) -> dict[str, str]:
    out = {"Model": findings.title}
    if findings.remarks:
        out["Remarks"] = " ".join(findings.remarks)
    out |= {f"Prior on {name}": prior for name, prior in findings.priors.items()}
    if model := appendix.model:
        out["Posterior"] = _ENGINES.get(model["engine"], model["engine"])
    budget = f", of a budget of {findings.budget:,}" if findings.budget else ""
    for truth, study in findings.studies.items():
        notes = study.replicates.drop_duplicates("replicate")["note"]
        counts = [
            f"{note} ({count:,})" for note, count in notes.value_counts().items() if note and count
        ]
        out[f"Coverage {condition(findings, truth)}"] = "; ".join(
            [f"{len(notes):,} replicates{budget}", *counts]
        )
    own = f" (the fit's: {model['seed']})" if model and model["seed"] != findings.seed else ""
    out["Seed"] = f"{findings.seed}{own}"
    out["Versions"] = ", ".join(f"{name} {version}" for name, version in appendix.versions.items())
    return out


def coefficients(appendix: Appendix) -> pd.DataFrame | None:
    if appendix.coefficients is None:
        return None
    table = formatted(appendix.coefficients).reset_index()
    return table.rename(columns=str.capitalize)


def _bound(row: pd.Series) -> tuple[str, str]:
    """The bound, and the rows at which it would fall below 1."""
    return "vacuous" if row["vacuous"] else distance(row["tv_bound"]), _rows(row["n_to_bite"])


def _rows(count: float) -> str:
    """An extrapolated sample size, which is good to two digits at best."""
    if pd.isna(count) or math.isinf(count):
        return "-" if pd.isna(count) else "never"
    digits, power = f"{count:.1e}".split("e")
    if count < 1e7:
        return f"{float(f'{digits}e{power}'):,.0f}"
    return f"{digits} \N{MULTIPLICATION SIGN} 10{str(int(power)).translate(_RAISED)}"


def _with_noise(value: float, noise: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f} (noise {noise:.3f})"
