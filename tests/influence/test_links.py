from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from danioflow import InputError, transfer_entropy
from danioflow.influence.gaussian import estimate_gaussian
from danioflow.influence.nonlinear import estimate_binned
from danioflow.influence.series import BridgedSeries, compute_run_lengths
from danioflow.influence.simulate import (
    simulate_fish_path,
    simulate_missing_frames,
    simulate_replica_path,
)
from danioflow.influence.transitions import LagLimits, build_transitions
from danioflow.study.model import Stimulus

FRAME_COUNT, FPS = 1500, 5


def simulate_fish(seed, *leader_args):
    return simulate_fish_path(FRAME_COUNT, FPS, np.random.default_rng(seed), *leader_args)


def to_series(values):
    values = values.reshape(len(values), -1)
    run_length = compute_run_lengths(values)
    return BridgedSeries(values, run_length, run_length >= 0)


def estimate_link(source, target, step_s=0.2, estimator=estimate_gaussian):
    limits, phases = LagLimits.from_seconds(step_s, 3, 10), np.zeros(len(source), int)
    transitions = build_transitions(to_series(source), to_series(target), {}, phases, limits)
    return estimator(transitions, 99, np.random.default_rng(len(source)))


def test_the_gaussian_estimate_has_the_known_size_and_delay():
    source, noise = np.random.default_rng(0).standard_normal((2, 20_000))
    result = estimate_link(source, lfilter([1], [1, -0.6], noise + 0.5 * np.roll(source, 4)))
    assert np.argmax(result.bits) + 1 == 4
    assert result.effective_bits == pytest.approx(np.log2(1.25) / 2, rel=0.06)


@pytest.mark.parametrize("scenario", ["fish", "brief", "drifting"])
def test_independent_series_have_the_nominal_false_positive_rate(scenario):
    def simulate_series(seed):
        walk = np.random.default_rng(seed).standard_normal((500, 2)).cumsum(axis=0)
        return {
            "fish": simulate_fish(seed)[:, 1],
            "brief": simulate_fish(seed)[-200:],
            "drifting": walk,
        }[scenario]

    p = [
        estimate_link(simulate_series(seed), simulate_series(seed + 1000)).p for seed in range(300)
    ]
    assert np.mean(np.array(p) <= 0.05) < 0.05 + 2.5 * np.sqrt(0.05 * 0.95 / len(p))


def test_guppies_of_different_trials_have_few_false_positives(shared):
    table = pd.read_csv(shared / "data/trackr/guppy_shoals_derived.csv")
    paths = {key: rows[["X", "Y"]].to_numpy() for key, rows in table.groupby(["trial", "animal"])}
    p = [
        estimate_link(paths[a], paths[b], 0.5).p for a, b in permutations(paths, 2) if a[0] != b[0]
    ]
    assert np.mean(np.array(p) <= 0.05) <= 0.07


@pytest.mark.parametrize("period_s", [4.8, 6.4, 11])
def test_following_a_replica_is_detected_at_any_period(period_s):
    replica = simulate_replica_path(FRAME_COUNT, FPS, period_s)
    assert estimate_link(replica[:, 1], simulate_fish(1, replica, 1.5)[:, 1]).p == 0.01


def test_a_close_follower_does_not_seem_to_lead_a_noisily_tracked_replica(analyse):
    replicas = (simulate_replica_path(FRAME_COUNT, FPS, 5 + seed / 7) for seed in range(12))
    trials = {
        str(seed): {"replica": path, "fish": np.roll(path, 3, 0) + simulate_fish(seed) / 30}
        for seed, path in enumerate(replicas)
    }
    links = analyse(trials, noise_mm=5, axis="y", surrogates=99)["default"]
    assert (links.loc[("fish", "replica"), "p"] <= 0.05).sum() <= 2


def test_only_the_nonlinear_estimator_detects_a_quadratic_dependence():
    source, noise = np.random.default_rng(1).standard_normal((2, FRAME_COUNT))
    target = lfilter([1], [1, -0.6], noise + 0.4 * np.roll(source, 3) ** 2)
    binned = estimate_link(source, target, estimator=estimate_binned)
    assert np.argmax(binned.bits) + 1 == 3
    assert binned.p < 0.05 < estimate_link(source, target).p


@pytest.fixture
def leader_and_followers():
    leader = simulate_fish(0)
    return {
        "a": leader,
        "b": simulate_fish(1, leader, 2, 0.2),
        "c": simulate_fish(2, leader, 2, 1.6),
    }


def test_two_fish_that_follow_a_third_are_not_linked(analyse, leader_and_followers):
    result = analyse({"t": leader_and_followers})
    assert result["network"][["source", "target"]].to_numpy().tolist() == [["a", "b"], ["a", "c"]]
    assert result["default"].loc[("a", "c"), "delay_s"] == pytest.approx(1.8, abs=0.41)
    scores = result["leadership"].set_index("animal")["leadership"]
    assert scores["a"] > 0 > max(scores["b"], scores["c"])
    assert scores.sum() == pytest.approx(0, abs=1e-12)


def test_a_fish_that_is_not_selected_is_still_conditioned_on(analyse, leader_and_followers):
    unconditioned = analyse({"t": {name: leader_and_followers[name] for name in "bc"}})[
        "default"
    ].loc["b", "c"]
    conditioned = analyse({"t": leader_and_followers}, where={"animal": ("b", "c")})["default"].loc[
        "b", "c"
    ]
    assert unconditioned["p"] < 0.05 < conditioned["p"]
    assert conditioned["given"] == "a"


def test_conditioning_on_events_removes_a_common_startle_response(analyse):
    taps = np.zeros((FRAME_COUNT, 2))
    taps[50::50] = 60
    startle = lfilter([1], [1, -0.8], taps, axis=0)
    pair = {
        "t": {
            "a": simulate_fish(0) + np.roll(startle, 1, 0),
            "b": simulate_fish(1) + np.roll(startle, 4, 0),
        }
    }
    events = (Stimulus(10, "tap", every_s=10),)
    unconditioned = analyse(pair)["default"].loc["a", "b"]
    conditioned = analyse(pair, events=events)["default"].loc["a", "b"]
    assert unconditioned["p"] < 0.05 < conditioned["p"]


@pytest.mark.parametrize("variable", ["speed", "heading"])
def test_influence_is_detected_in_speed_and_heading(analyse, variable):
    steps, noise = (np.diff(simulate_fish(seed), axis=0) for seed in (0, 1))
    follower = (np.roll(steps, 3, 0) + noise).cumsum(axis=0)
    links = analyse({"t": {"a": steps.cumsum(axis=0), "b": follower}}, variable=variable)["default"]
    assert links.loc[("a", "b"), "p"] < 0.01
    assert links.loc[("a", "b"), "te_bits"] > 10 * links.loc[("b", "a"), "te_bits"]


@pytest.fixture
def separate_pair():
    """Two fish that never come close, so that no swap is suspected."""
    return {"a": simulate_fish(0), "b": simulate_fish(1) + 1000}


def test_no_transition_spans_uncertain_frames(analyse, separate_pair):
    # The uncertain frames lie between two of the paper's samples, and their positions are wrong.
    pair, uncertain_frames = separate_pair, range(703, 706)
    displaced = {name: path.copy() for name, path in pair.items()}
    displaced["a"][uncertain_frames] -= 500
    baseline, result = (
        analyse({"t": pair}),
        analyse({"t": displaced}, uncertain_frames=uncertain_frames),
    )
    pd.testing.assert_frame_equal(
        result["trials"], analyse({"t": pair}, uncertain_frames=uncertain_frames)["trials"]
    )
    removed_counts = {
        method: baseline[method]["transitions"] - result[method]["transitions"]
        for method in ("default", "paper")
    }
    assert (removed_counts["paper"] == 1).all()
    # The 10 s of history after them are removed too.
    assert (removed_counts["default"] == len(uncertain_frames) + 50).all()
    trusted = analyse({"t": pair}, uncertain_frames=uncertain_frames, trust_identities=True)
    pd.testing.assert_frame_equal(trusted["trials"], baseline["trials"])


def test_a_short_gap_removes_only_the_transitions_that_depend_on_it(analyse, separate_pair):
    pair = separate_pair
    baseline = analyse({"t": pair})["default"]["transitions"]
    pair["b"][700:705] = np.nan
    removed_counts = baseline - analyse({"t": pair})["default"]["transitions"]
    assert removed_counts.to_dict() == {("a", "b"): 5 + 2, ("b", "a"): 0}


@pytest.mark.parametrize(("gap_frames", "jump_mm"), [(11, 0), (1, 300)])
def test_a_long_gap_or_a_jump_is_not_bridged(analyse, separate_pair, gap_frames, jump_mm):
    pair = separate_pair
    baseline = analyse({"t": pair})["default"].loc[("a", "b"), "transitions"]
    pair["b"][700 : 700 + gap_frames] = np.nan
    pair["b"][700:] += jump_mm
    result = analyse({"t": pair})["default"].loc[("a", "b"), "transitions"]
    assert baseline - result == gap_frames + 50


@pytest.mark.parametrize("mean_gap_frames", [1.25, 3])
def test_missing_frames_neither_hide_nor_reverse_a_link(analyse, mean_gap_frames):
    trials = {}
    for seed in range(20):
        is_missing = simulate_missing_frames(
            (FRAME_COUNT, 2), 0.2, mean_gap_frames, np.random.default_rng(seed)
        )
        pair = {
            "a": simulate_fish(seed),
            "b": simulate_fish(seed + 100, simulate_fish(seed), 2, 0.2),
        }
        trials[str(seed)] = {
            name: np.where(gap[:, None], np.nan, pair[name])
            for name, gap in zip(pair, is_missing.T, strict=True)
        }
    is_significant = analyse(trials, surrogates=99)["default"]["p"] <= 0.05
    assert is_significant.loc["a", "b"].sum() >= 18
    assert is_significant.loc["b", "a"].sum() <= 3


def test_the_papers_method_bins_the_normalised_position_every_two_seconds(analyse):
    pair = {"a": simulate_fish(0).round(2), "b": simulate_fish(1).round(2)}
    bins = [
        np.digitize(y[::10], np.linspace(y.min(), y.max(), 8)[1:-1])
        for y in (path[:, 1] for path in pair.values())
    ]
    result = analyse({"t": pair}, noise_mm=0, axis="y")["paper"]["te_bits"]
    expected = [transfer_entropy(*bins), transfer_entropy(*bins[::-1])]
    assert result.tolist() == pytest.approx(expected, abs=1e-12)


def test_a_frozen_fish_and_its_only_partner_are_excluded_with_reasons(analyse):
    frozen = simulate_fish(2)
    frozen[150:] = frozen[150]
    result = analyse(
        {
            "t": {"a": simulate_fish(0), "b": simulate_fish(1)},
            "u": {"c": frozen, "d": simulate_fish(3)},
        }
    )
    assert result["animals"]["left_out"].tolist() == [
        "",
        "",
        "frozen for too long",
        "no partner left",
    ]
    assert result["animals"].loc["c", "frozen_share"] == pytest.approx(0.9, abs=0.02)
    assert set(result["trials"]["recording"]) == {"t"}


def test_fish_that_are_never_tracked_together_get_no_value(analyse):
    a, b = simulate_fish(0), simulate_fish(1)
    a[700:], b[:800] = np.nan, np.nan
    result = analyse({"t": {"a": a, "b": b}})
    assert result["trials"]["te_bits"].isna().all()
    assert result["trials"]["note"].str.contains("too few steps").all()


def test_a_replica_tracked_for_ten_seconds_is_extrapolated(analyse):
    replica = simulate_replica_path(FRAME_COUNT, FPS, 7.3, 1.0)
    tracked = np.where(np.arange(FRAME_COUNT)[:, None] <= 50, replica, np.nan)
    result = analyse({"t": {"replica": tracked, "fish": simulate_fish(0, replica, 1.2)}}, from_s=20)
    fit = result["replicas"].iloc[0]
    assert (fit["axis"], fit["extrapolated"]) == ("y", True)
    assert [fit["period_s"], fit["amplitude"], fit["phase"]] == pytest.approx([7.3, 100, 1], 5e-3)
    assert result["default"].loc[("replica", "fish"), "p"] < 0.01
    assert result["default"].loc[("fish", "replica"), "p"] == 1
    assert 0 <= result["surrogates"]["shift"].item() <= np.pi


@pytest.mark.parametrize(
    ("names", "settings", "message"),
    [
        (["a"], {}, "no trial has two animals left"),
        (list("abcdefghijklmnopqrstu"), {}, "limit of 20"),
        (["a", "replica"], {"replica_path": "fitted"}, "not sinusoidal"),
        (["a", "b"], {"max_delay_s": 1e6}, "at most 600 steps"),
        (["a", "b"], {"from_s": 1000}, "2 never seen in this span"),
    ],
)
def test_unusable_input_raises_an_error_that_names_the_analysis(analyse, names, settings, message):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=f"influence.test: .*{message}"):
        analyse({"t": {name: rng.normal(0, 50, (300, 2)) for name in names}}, **settings)
