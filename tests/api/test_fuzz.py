"""Awkward formulas and tables give a result or an `InputError`, and nothing else."""

from collections import Counter
from contextlib import suppress

import pytest
from api import fuzzing

import bayeslin as bl
from bayeslin.models.regression import engines

pytestmark = pytest.mark.filterwarnings("ignore::bayeslin.BayeslinWarning")


class NeedsNuts(BaseException):
    """The fast engine gave up, which is allowed. A study would catch an `Exception` and retry."""


def give_up(*_):
    raise NeedsNuts


def run(seeds, steps, monkeypatch):
    monkeypatch.setattr(engines, "sample_nuts", give_up)
    finished = Counter()
    for seed in seeds:
        formula, table, options = fuzzing.case(seed)
        print(seed, formula, options)
        with suppress(bl.InputError, NeedsNuts):
            model = bl.Model(formula, table, **options)
            fuzzing.mle(model)
            finished["mle"] += 1
            fit = fuzzing.fit(model) if steps else None
            for step in steps:
                with suppress(bl.InputError, NeedsNuts):
                    step(fit)
                    finished[step.__name__] += 1
    return finished


def test_up_to_the_mle(monkeypatch):
    assert run(range(200), (), monkeypatch)["mle"] > 100


def test_through_every_step(monkeypatch):
    """Only plain posteriors: on tables like these, the others take seconds each."""

    def quick(seed):
        formula, _, options = fuzzing.case(seed)
        plain = options["family"] in ("gaussian", "poisson", "exponential", "binomial")
        plain &= options["link"] != "inverse" and options["prior"] != "jeffreys"
        return plain and "prior=" not in formula

    finished = run(filter(quick, range(17)), fuzzing.AFTER, monkeypatch)
    assert min(finished[step.__name__] for step in fuzzing.AFTER) >= 3
