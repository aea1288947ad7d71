import json
import tracemalloc
from collections import Counter
from math import fsum, log2
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from danioflow import InputError, transfer_entropy
from danioflow.influence.entropy import transfer_entropies

ORACLE = Path(__file__).parents[1] / "oracle/te"


def compute_by_definition(source, target, history=1, starts=None):
    """Evaluate equation 6 of the paper, term by term."""
    source, target = source.tolist(), target.tolist()
    starts = range(len(target) - history) if starts is None else starts
    cells = Counter(
        (target[i + history], tuple(target[i : i + history]), tuple(source[i : i + history]))
        for i in starts
    )
    future_counts, source_counts, past_counts = Counter(), Counter(), Counter()
    for (future, target_past, source_past), count in cells.items():
        future_counts[future, target_past] += count
        source_counts[target_past, source_past] += count
        past_counts[target_past] += count
    terms = (
        n * log2(n * past_counts[p] / future_counts[f, p] / source_counts[p, s])
        for (f, p, s), n in cells.items()
    )
    return fsum(terms) / len(starts)


def simulate_coupled_series(symbol_count, shape, seed=0):
    rng = np.random.default_rng(seed)
    source, noise = rng.integers(symbol_count, size=(2, *shape))
    return source, np.where(rng.random(shape) < 0.4, np.roll(source, 1, axis=-1), noise)


def test_transfer_entropy_agrees_with_rtransferentropy():
    series = pd.read_csv(ORACLE / "series.csv")
    for case in json.loads((ORACLE / "expected.json").read_text())["values"]:
        bits = transfer_entropy(series[case["source"]], series[case["target"]], history=case["lx"])
        assert bits == pytest.approx(case["te_bits"], abs=1e-12)


@pytest.mark.parametrize("symbol_count", [1, 2, 8, 9, 32, 33, 1000])
@pytest.mark.parametrize("size", [2, 150, 256, 257, 2049, 2050, 25_000])
def test_every_counting_method_matches_the_definition(symbol_count, size):
    source, target = simulate_coupled_series(symbol_count, (size,))
    expected = compute_by_definition(source, target)
    assert transfer_entropy(source, target) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("late_symbol", [5, 12, 30, 2**40])
def test_long_constant_runs_and_a_late_large_symbol_are_counted(late_symbol):
    source, target = np.zeros((2, 140_000), int)
    source[-3000:], target[-3000:] = simulate_coupled_series(3, (3000,))
    source[-2000] = late_symbol
    expected = compute_by_definition(source, target)
    assert transfer_entropy(source, target) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("history", [2, 3, 5, 11])
def test_history_applies_to_both_series(history):
    source, target = simulate_coupled_series(2, (3000,))
    expected = compute_by_definition(source, target, history)
    assert transfer_entropy(source, target, history=history) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("symbol_count", [7, 20])
def test_a_batch_counts_rows_independently_and_applies_the_transition_mask(symbol_count):
    sources, targets = (
        series.astype(np.uint8) for series in simulate_coupled_series(symbol_count, (5, 150))
    )
    mask = np.random.default_rng(1).random(149) < 0.7
    expected = [
        compute_by_definition(*pair, starts=np.flatnonzero(mask))
        for pair in zip(sources, targets, strict=True)
    ]
    assert transfer_entropies(sources, targets, mask) == pytest.approx(expected, abs=1e-12)


def test_lists_booleans_and_integer_valued_floats_are_accepted():
    source, target = simulate_coupled_series(2, (200,))
    expected = transfer_entropy(source, target)
    assert transfer_entropy(source.tolist(), target.astype(float)) == expected
    assert transfer_entropy(source.astype(bool), target.astype(np.int16)) == expected


@pytest.mark.parametrize(
    ("source", "history", "message"),
    [
        ([0, -1, 1, 0], 1, "negative -1 at index 1"),
        ([0, 1, 1, -2], 1, "negative -2 at index 3"),
        ([0, -1, 1, 0], 2, "negative -1 at index 1"),
        ([0, 0.5, 1, 0], 1, "0.5 at index 1"),
        ([0, np.nan, 1, 0], 1, "nan at index 1"),
        (list("abab"), 1, "integer symbols"),
        ([0, 1, 1], 1, "same length"),
        ([[0, 1], [1, 0]], 1, "dimension"),
        ([0, 1, 1, 0], 0, "history must be"),
        ([0, 1, 1, 0], 4, "history must be"),
    ],
)
def test_invalid_input_raises_a_specific_error(source, history, message):
    with pytest.raises(InputError, match=message):
        transfer_entropy(source, [0, 1, 0, 1], history=history)


def test_memory_is_linear_in_the_sample_count():
    source, target = simulate_coupled_series(1000, (20_000,))
    transfer_entropy(source[:99], target[:99], history=40)
    tracemalloc.start()
    bits = transfer_entropy(source, target, history=40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert bits == 0  # no past occurs twice
    assert peak < 200 * len(source)
