from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from danioflow.influence.expansion import compute_expansion_rates
from danioflow.influence.group_tests import run_group_tests as compute_group_tests
from danioflow.influence.scores import build_delay_table
from danioflow.influence.simulate import simulate_fish_path, simulate_replica_path
from danioflow.influence.summary import Trial


def simulate_trials(coupling, partner="replica", trials=8):
    rng = np.random.default_rng(4)
    paths = [simulate_replica_path(1500, 5, 7.3, phase) for phase in range(trials)]
    return {
        f"t{index}": {partner: path, "fish": simulate_fish_path(1500, 5, rng, path, coupling)}
        for index, path in enumerate(paths)
    }


def get_direction_tests(result):
    return result["tests"].query("test == 'direction'").set_index("method")


def test_a_replica_that_is_ignored_leads_only_by_the_papers_method(analyse):
    result = get_direction_tests(analyse(simulate_trials(0), axis="y", surrogates=99))
    assert result["leader"].to_dict() == {"default": "", "paper": "replica"}


def test_a_replica_that_is_followed_leads_with_or_without_a_role(analyse):
    result = analyse(simulate_trials(1, trials=5), axis="y", surrogates=99)
    assert get_direction_tests(result).loc["default", "leader"] == "replica"
    real, shifted = (
        result["paper"].loc[("replica", "fish"), "te_bits"],
        result["surrogates"]["te_bits"],
    )
    row = result["tests"].query("test == 'surrogate'").iloc[0]
    assert [row["f"], row["p"]] == pytest.approx(list(stats.f_oneway(real, shifted)))

    result = analyse(simulate_trials(1, "robot", trials=5), axis="y", surrogates=99)
    assert get_direction_tests(result).loc["default", "leader"] == "robot"


def run_tests_on_bits(incoming, outgoing, group="all", tank=None):
    """Return the tests of one fish per trial, given its transfer entropy in each direction."""
    fish = pd.DataFrame(
        {"recording": map(str, range(len(incoming))), "animal": "fish", "group": group}
    )
    bits = fish.assign(partner="replica", from_partner_bits=incoming, to_partner_bits=outgoing)
    focal = fish.astype({"group": "category"}).assign(
        individual=fish["recording"],
        plate=fish["recording"] if tank is None else tank,
        vessel="tank",
    )
    both = pd.concat([bits.assign(method="default"), bits.assign(method="paper")])
    tests = compute_group_tests(both, focal, pd.DataFrame(columns=["group", "te_bits"]))
    return tests.set_index(["method", "test", "source"]).sort_index()


@pytest.fixture
def bits():
    rng = np.random.default_rng(0)
    outgoing = rng.normal(1, 0.2, 10)
    return outgoing + rng.normal(0.05, 0.05, 10), outgoing


def test_the_default_pairs_the_directions_and_the_paper_does_not(bits):
    tests = run_tests_on_bits(*bits)
    default, paper = (tests.loc[method, "direction", "replica"] for method in ("default", "paper"))
    assert default["p"] == pytest.approx(stats.ttest_rel(*bits).pvalue)
    assert [paper["f"], paper["p"], paper["df"]] == pytest.approx([*stats.f_oneway(*bits), 18])


def test_the_test_against_chance_is_one_sided(bits):
    values = bits[0] - bits[1]
    row = run_tests_on_bits(values, bits[1]).loc["default", "chance", "replica"]
    assert row["p"] == pytest.approx(stats.t.sf(values.mean() / stats.sem(values), 9))


def test_fish_of_one_tank_are_one_replicate(bits):
    row = run_tests_on_bits(*bits, tank=list("aabbccddee")).loc["default", "direction", "replica"]
    expected = stats.ttest_rel(*(each.reshape(5, 2).mean(axis=1) for each in bits))
    assert [row["p"], row["n_a"]] == pytest.approx([expected.pvalue, 5])


def test_no_leader_is_named_if_neither_direction_exceeds_chance(bits):
    row = run_tests_on_bits(-bits[0], np.zeros(10)).loc["default", "direction", "replica"]
    assert row["ci_high"] < 0
    assert row["leader"] == ""


def test_groups_are_compared_on_their_tanks(bits):
    tests = run_tests_on_bits(*bits, group=list("xxxxyyyyyy"), tank=list("aabbccddee"))
    row, tanks = tests.loc["default", "groups", "replica"], bits[0].reshape(5, 2).mean(axis=1)
    assert row["unit"] == "tank"
    assert row["p"] == pytest.approx(stats.ttest_ind(tanks[2:], tanks[:2]).pvalue)
    expected = stats.f_oneway(bits[0][4:], bits[0][:4]).pvalue
    assert tests.loc[("paper", "groups", "replica"), "p"] == pytest.approx(expected)


def test_the_expansion_rate_of_the_tent_map_is_log_two():
    points = np.empty((20_000, 2))
    points[0] = 0.1234, -0.4321
    for index in range(1, len(points)):
        points[index] = 0.9999 - 1.9998 * np.abs(points[index - 1])
    rates = {
        row[1]: row for row in compute_expansion_rates(points, np.arange(len(points)), 1.0, [1])
    }
    _, _, e1, e2, memory_s, boxes, *_ = rates[8]
    assert [e1, memory_s, boxes] == pytest.approx([np.log(2), 3, 64], rel=0.01)
    assert e2 >= 2 * np.log(2)  # a box covers four, and touches their neighbours


def test_a_delay_that_few_links_have_is_excluded_from_the_profile():
    profiles = pd.DataFrame(
        {"source": list("abcda"), "delay_s": [0.2] * 4 + [0.4], "te_bits": [1.0, 0, 0, 0, 1]}
    ).assign(recording="t", target="e", source_role="focal", target_role="focal")
    summary = SimpleNamespace(trials=[Trial("t", (), {}, {"e": "all"})], step_s=0.2)
    assert build_delay_table(profiles, summary)["te_bits"].tolist() == [0.25]
