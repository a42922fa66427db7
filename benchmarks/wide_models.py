"""The wide benchmark's models: real tables, under every family, link, term, target and prior.

A table named with a suffix lies in the reference folder. The others ship with bayeslin.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

import bayeslin as bl


@dataclass(frozen=True)
class Case:
    name: str
    source: str
    formula: str
    family: str = "gaussian"
    options: dict[str, Any] = field(default_factory=dict)
    every: int = 1
    """Only every so many rows are used."""

    def table(self, reference: Path | None) -> pd.DataFrame | None:
        """None if the table is not there."""
        if not Path(self.source).suffix:
            return bl.datasets.load(self.source)[:: self.every]
        if reference is None or not (reference / self.source).exists():
            return None
        return pd.read_csv(reference / self.source)[:: self.every]

    def model(self, table: pd.DataFrame) -> bl.Model:
        return bl.Model(self.formula, table, family=self.family, **self.options)


def case(name, source, formula, family="gaussian", every=1, **options):
    return Case(name, source, formula, family, options, every)


DEATH = "death ~ qsmk + sex + race + age + smokeyrs + wt71"
VISITS = "mdvis ~ lncoins + idp + physlm + disea + health"
LOW = "low ~ smoke + age + lwt + ht"
STACK = "stackloss ~ airflow + watertemp + acidconc"
BIRTHS, EPILEPSY = "r_models/birthwt.csv", "r_models/epil.csv"
KIDS, MESQUITE = "posteriordb/kidiq.csv", "posteriordb/mesquite.csv"
WEAK = bl.priors.Normal(sd=10)

TUNED = [
    case("engel", "engel", "foodexp ~ income"),
    case("stack loss", "stackloss", STACK),
    case("kidiq, normal prior", KIDS, "kid_score ~ mom_hs * mom_iq", prior=WEAK),
    case("grunfeld, clusters", "r_models/grunfeld.csv", "invest ~ value + capital", cluster="firm"),
    case("pension", "pension401k.csv", "net_tfa ~ e401 + age + inc + fsize + educ + marr"),
    case("onions, smooth", "onions.csv", "log(yield_g) ~ virginia + s(density)"),
    case("nhefs, two smooths", "nhefs", "wt82_71 ~ qsmk + sex + s(age) + s(wt71)", target="qsmk"),
    case("kidiq, sobolev", KIDS, "kid_score ~ mom_hs + s(mom_iq, prior='sobolev')"),
    case("stack loss, student", "stackloss", STACK, "student_t"),
    case(
        "mesquite, student", MESQUITE, "log(weight) ~ log(diam1) + log(diam2) + group", "student_t"
    ),
    case("nhefs, student", "nhefs", "wt82_71 ~ qsmk + sex + race + age + wt71", "student_t"),
    case("kidiq, logistic noise", KIDS, "kid_score ~ mom_hs + mom_iq", "logistic"),
    case("challenger", "challenger", "damage ~ temperature", "binomial"),
    case("bioassay", "bioassay.csv", "deaths | trials(n) ~ log_dose", "binomial"),
    case("vaso", "vaso.csv", "y ~ log_volume + log_rate", "binomial"),
    case("endometrial", "endometrial.csv", "HG ~ NV + PI + EH", "binomial"),
    case(
        "endometrial, jeffreys",
        "endometrial.csv",
        "HG ~ NV + PI + EH",
        "binomial",
        prior="jeffreys",
    ),
    case("birthwt", BIRTHS, LOW, "binomial"),
    case("birthwt, probit", BIRTHS, LOW, "binomial", link="probit"),
    case("birthwt, matching", BIRTHS, LOW, "binomial", target="lwt", prior="matching"),
    case("birthwt, smooth", BIRTHS, "low ~ smoke + ht + s(lwt)", "binomial"),
    case("budworm", "r_models/budworm.csv", "dead | trials(total) ~ ldose * male", "binomial"),
    case("nhefs", "nhefs", DEATH, "binomial"),
    case("nhefs, cloglog", "nhefs", DEATH, "binomial", link="cloglog"),
    case("nhefs, binary smooth", "nhefs", "death ~ qsmk + sex + s(age)", "binomial", target="qsmk"),
    case("epil", EPILEPSY, "seizures ~ treated + lbase + lage + v4", "poisson"),
    case(
        "epil, negative binomial",
        EPILEPSY,
        "seizures ~ treated + lbase + lage",
        "negative_binomial",
    ),
    case(
        "cbpp, offset", "r_models/cbpp.csv", "incidence ~ C(period) + offset(log(size))", "poisson"
    ),
    case("rand", "randhie", VISITS, "poisson"),
    case("rand, negative binomial", "randhie", VISITS, "negative_binomial", every=20),
    case("rand, count smooth", "randhie", "mdvis ~ idp + s(lpi)", "poisson", every=50),
    case("slow count smooth", "../cases/slow_count_smooth.csv", "count ~ x + s(z)", "poisson"),
    case("engel, gamma", "engel", "foodexp ~ log(income)", "gamma"),
    case(
        "onions, inverse link",
        "onions.csv",
        "yield_g ~ density + virginia",
        "gamma",
        link="inverse",
    ),
    case("gehan, exponential", "r_models/gehan.csv", "time ~ treated", "exponential"),
]
"""The engine was profiled on these."""

FRESH = [
    case("earnings", "posteriordb/earnings.csv", "log(earn) ~ height * male"),
    case(
        "oats, contrast",
        "r_models/oats.csv",
        "yield ~ nitro + marvellous + victory + C(block)",
        target=bl.contrast({"marvellous": 1, "victory": -1}),
    ),
    case(
        "scotssec, at",
        "r_models/scotssec.csv",
        "attain ~ female + s(verbal)",
        target=bl.at("s(verbal)", 10),
    ),
    case("schools, student", "r_models/publicschools.csv", "expenditure ~ income", "student_t"),
    case(
        "ratpup, student", "r_models/ratpup.csv", "weight ~ high + low + male + size", "student_t"
    ),
    case("infert", "r_models/infert.csv", "case ~ spontaneous + induced", "binomial"),
    case(
        "awards, clusters",
        "r_models/awards.csv",
        "bagrut ~ treated + lagscore",
        "binomial",
        cluster="school",
    ),
    case(
        "verbagg, probit",
        "r_models/verbagg.csv",
        "yes ~ act + self + scold + shout",
        "binomial",
        link="probit",
    ),
    case("api, binary smooth", "r_models/apistrat.csv", "met ~ ell + s(meals)", "binomial"),
    case("affairs, count smooth", "r_models/affairs.csv", "affairs ~ rating + s(age)", "poisson"),
    case(
        "fatalities, offset",
        "r_models/fatalities.csv",
        "fatal ~ beertax + C(year) + s(unemp) + offset(log(pop))",
        "negative_binomial",
        target="beertax",
    ),
    case("lung, gamma", "r_models/lung.csv", "time ~ female + age + ecog", "gamma"),
]
"""These were first timed when the tuning was over."""

LUNG = "r_models/lung.csv", "time | event(status) ~ female + age + ecog"
FURTHER = [
    case("lung, weibull", *LUNG, "weibull"),
    case("lung, cox", *LUNG, "cox"),
    case(
        "affairs, tobit",
        "r_models/affairs.csv",
        "affairs | event(observed, side='left') ~ rating + age",
    ),
    case("wine, ordinal", "r_models/wine.csv", "rating ~ warm + contact", "ordinal"),
    case("birthwt, effect", BIRTHS, LOW, "binomial", target=bl.effect("smoke")),
    case(
        "budworm, derived",
        "r_models/budworm.csv",
        "dead | trials(total) ~ ldose",
        "binomial",
        target=bl.derived("-Intercept / ldose"),
    ),
    case(
        "api, survey",
        "r_models/apistrat.csv",
        "api00 ~ ell + meals",
        sampling_weights="weight",
        strata="stratum",
    ),
    case("grunfeld, absorbed", "r_models/grunfeld.csv", "invest ~ value + capital | firm + year"),
    case(
        "infert, matched",
        "r_models/infert.csv",
        "case ~ spontaneous + induced | stratum",
        "binomial",
    ),
    case("sleepstudy, random", "r_models/sleepstudy.csv", "reaction ~ days + (1 + days | subject)"),
]
"""Censored and ordered responses, curved targets, surveys and groups, which have their own code."""
SETS = {"tuned": TUNED, "fresh": FRESH, "further": FURTHER}
