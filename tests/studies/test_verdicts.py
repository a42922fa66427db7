"""The rule itself, on invented evidence, and the test of the noise against its known law."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from bayeslin.models.traits import Dependence, Traits
from bayeslin.studies import noise
from bayeslin.studies.noise import Noise
from bayeslin.studies.verdicts import Evidence, Pull, Rate, implied_miss, judge

QUIET, VAGUE, LOUD = Noise(1.0, 1.1, False), Noise(1.0, 1.3, False), Noise(1.5, 1.7, True)
CLUSTERED = Traits(cluster="g", n_clusters=30, ignores_clusters=True)


def rates(miss, basis="fitted", mcse=0.003, recommended=0.045, failed=0.0):
    own = Rate(recommended, mcse, basis, failed)
    return {"credible": Rate(miss, mcse, basis), "recommended": own, "robust": own}


def evidence(miss=0.05, level=0.95, mcse=0.003, **changes):
    return replace(Evidence(level, Traits(), rates(miss, mcse=mcse), noise=QUIET), **changes)


@pytest.mark.parametrize("level", [0.8, 0.95, 0.999])
@pytest.mark.parametrize(
    ("times", "error", "verdict", "settled"),
    [
        (1.0, 0.14, "covers", True),
        (1.0, 0.16, "borderline", False),
        (1.4, 0.04, "borderline", True),
        (1.8, 0.16, "borderline", False),
        (1.8, 0.14, "fails", True),
    ],
)
def test_the_verdict_goes_by_the_miss_rate_over_the_nominal(level, times, error, verdict, settled):
    nominal = 1 - level
    simulated = rates(times * nominal, mcse=error * nominal, recommended=nominal)
    found = judge(evidence(level=level, simulated=simulated, noise=Noise(1.0, 1.01, False)))
    assert (found.credible, not found.undecided) == (verdict, settled)


@pytest.mark.parametrize(
    ("changes", "verdict", "cause"),
    [
        ({"noise": VAGUE}, "unchecked", "few_rows"),
        ({"noise": VAGUE, "miss": 0.12}, "fails", "sample"),
        ({"noise": LOUD}, "fails", "noise"),
        ({"noise": Noise(1.03, 1.05, True)}, "covers", ""),
        ({"noise": LOUD, "resampled": rates(0.05, "resample")}, "borderline", "noise"),
        ({"traits": Traits(sampling_weights=True)}, "unchecked", "weights"),
        ({"traits": CLUSTERED}, "unchecked", "few_clusters"),
        ({"traits": CLUSTERED, "resampled": rates(0.05, "resample")}, "covers", ""),
        ({"traits": CLUSTERED, "resampled": rates(0.1, "resample")}, "unchecked", "few_clusters"),
        ({"dependence": Dependence(0.02, False), "miss": 0.12}, "unchecked", "few_clusters"),
        ({"dependence": Dependence(0.2, True), "miss": 0.12}, "fails", "clusters"),
        ({"separated": True}, "unchecked", "separated"),
    ],
)
def test_what_the_simulation_cannot_see(changes, verdict, cause):
    found = judge(evidence(**changes))
    assert (found.credible, found.cause) == (verdict, cause)


def test_a_short_run_with_no_miss_vouches_for_nothing():
    assert Rate(0, 0.024, replicates=40).verdict(0.05) == "borderline"


def test_independent_rows_measure_nothing_for_a_model_with_clusters():
    found = judge(evidence(traits=CLUSTERED))
    assert np.isnan([found.rate.miss, found.recommended.miss]).all()


def test_resampling_condemns_only_with_a_second_witness():
    low = rates(0.15, "resample", recommended=0.12)
    alone, confirmed = (judge(evidence(resampled=low, noise=each)) for each in (QUIET, LOUD))
    assert (alone.credible, alone.low, alone.set_aside) == ("covers", False, "unconfirmed")
    assert (confirmed.credible, confirmed.low, confirmed.set_aside) == ("fails", True, "")
    mild = judge(evidence(resampled=rates(0.15, "resample", recommended=0.085), noise=LOUD))
    assert not mild.low
    assert judge(evidence(simulated=rates(0.05, recommended=0.085))).low
    lossy = judge(evidence(resampled=rates(0.15, "resample", 0.003, 0.12, 0.1), noise=LOUD))
    assert (lossy.low, lossy.set_aside) == (False, "sparse")


def test_the_noise_is_ruled_out_or_blamed_as_rarely_as_stated():
    rng, df, trials = np.random.default_rng(0), 40, 4000
    ratios = np.sqrt(rng.chisquare(df, (2, trials)) / df)
    for null in (noise.chi(df), noise.simulated(ratios[0])):
        alarms = np.mean([Noise.judged(each, null, 1).excess for each in ratios[1]])
        missed = np.mean([Noise.judged(1.2 * each, null, 1).most < 1.2 for each in ratios[1]])
        assert alarms == pytest.approx(noise.FALSE_ALARM, abs=0.012)
        assert missed == pytest.approx(noise.RISK, abs=0.015)


def test_implied_miss_rates_against_simulation():
    z = stats.norm.ppf(0.975)
    assert implied_miss(z / stats.norm.ppf(0.95), 0.95) == pytest.approx(0.1)
    # A unit normal prior at zero, an estimate of 1 with unit error, and a truth 1.28 beyond it.
    estimates = np.random.default_rng(0).normal(2.28, size=100_000)
    misses = np.mean(np.abs(estimates / 2 - 2.28) > z / np.sqrt(2))
    pull = Pull.between(0.5, np.sqrt(0.5), 1, 1)
    assert pull.worst_miss(0.95) == pytest.approx(misses, abs=0.006)
