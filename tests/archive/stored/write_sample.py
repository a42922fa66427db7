"""Write the sample of the current format. Run it once when the format changes; keep older ones."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayeslin as bl
from bayeslin.archive.netcdf import FORMAT

FORMULA = (
    "y ~ g + scale(x) + poly(u, 2) + bs(v, df=4) + offset(log(w)) + s(z)"
    " + s(a, basis='fourier', size=4) + s(b, basis='legendre', size=4)"
    " + s(c, basis='haar', size=4) + s(d, basis='bspline', size=5)"
)

if __name__ == "__main__":
    path = Path(__file__).with_name(f"format_{FORMAT}.nc")
    if path.exists():
        raise SystemExit(f"{path.name} stands for users' files, and must not be replaced.")
    rng, n = np.random.default_rng(1), 120
    table = pd.DataFrame({name: rng.random(n) for name in "xuvzabcd"})
    table["g"], table["w"] = rng.choice(["None", "légère", "z"], n), 1 + (rng.random(n) < 0.05)
    table["y"] = table["x"] + np.sin(6 * table["z"]) + 0.3 * rng.normal(size=n)
    table.loc[5, "x"] = np.nan
    model = bl.Model(
        FORMULA,
        table,
        weights="w",
        target=["scale(x)", bl.at("s(z)", 0.5), bl.contrast({"g[T.z]": 1, "g[T.légère]": -1})],
        prior={"g": bl.priors.Normal(2), "sigma": bl.priors.LogNormal(0.5)},
    )
    fit = model.fit(seed=1, draws=50, chains=2)
    fit.save(path)
    said = {"summary": fit.summary(), "predict": fit.predict()[:8], "effects": fit.effects("g")}
    said["effects"] = said["effects"].droplevel("column")
    pd.concat(said).to_csv(path.with_suffix(".csv"), columns=["mean", "sd", "lower", "upper"])
