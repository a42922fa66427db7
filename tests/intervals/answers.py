"""R's answers, and a comparison of two tables of intervals."""

import json

import numpy as np
import pytest
from simulated import REFERENCE

import bayeslin as bl

FIGURES, ENDS = ["estimate", "lower", "upper"], ["lower", "upper"]
R_MODELS = REFERENCE / "r_models"


def r_entries(wanted):
    path = R_MODELS / "answers.json"
    entries = json.loads(path.read_text())["entries"] if path.exists() else []
    return [pytest.param(each, id=each["id"]) for each in entries if wanted(each)]


def r_model(entry):
    options = {key: entry[key] for key in ("family", "target")} | entry["keywords"]
    return bl.Model(entry["formula"], R_MODELS / entry["file"], **options)


def assert_same(one, other, within=1e-4):
    """To this share of the interval's width."""
    gaps = (one[FIGURES].to_numpy() - other[FIGURES].to_numpy()).T
    assert np.abs(gaps / (one["upper"] - one["lower"]).to_numpy()).max() < within
