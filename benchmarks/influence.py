"""The speed of transfer entropy against PyInform, and the complete analysis of a trial."""

import sys
import tracemalloc

import numpy as np
from peers import find_peer
from timing import time_call

from danioflow import transfer_entropy
from danioflow.influence.entropy import transfer_entropies
from danioflow.influence.links import build_link_tables
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.simulate import add_tracking_noise, simulate_fish_path
from danioflow.influence.summary import Scale, Trial

# name, series, samples, symbols, calls, target speed ratio
CASES = [
    ("one short call", 1, 150, 7, 2000, 2),
    ("batch", 1000, 150, 7, 5, 40),
    ("batch, 4 bins", 1000, 150, 4, 5, 40),
    ("batch, 12 bins", 1000, 150, 12, 3, 40),
    ("batch, 30 bins", 300, 150, 30, 1, 40),
    ("batch, longer", 300, 1500, 7, 3, 2),
    ("long", 1, 100_000, 7, 50, 8),
    ("long, 2 bins", 1, 100_000, 2, 50, 8),
    ("long, 30 bins", 1, 100_000, 30, 30, 8),
    ("very long", 1, 5_000_000, 7, 1, 2),
]


def measure_peak_mb(function):
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def compare_with_peer(
    name, series_count, sample_count, symbol_count, call_count, target_ratio, peer
):
    rng = np.random.default_rng(sample_count + symbol_count)
    source, noise = rng.integers(symbol_count, size=(2, series_count, sample_count))
    target = np.where(rng.random(source.shape) < 0.3, np.roll(source, 1, axis=1), noise)

    def run_danioflow():
        if series_count == 1:
            return transfer_entropy(source[0], target[0])
        return transfer_entropies(source, target)

    def run_peer():
        return [peer(first, second, k=1) for first, second in zip(source, target, strict=True)]

    def time_per_call_ms(function):
        timing = time_call(lambda: [function() for _ in range(call_count)], repeats=7)
        return timing.cpu_s / call_count * 1e3, timing.wall_s / call_count * 1e3

    bits, (cpu, wall) = run_danioflow(), time_per_call_ms(run_danioflow)
    line = f"{name:16}{series_count:5} x {sample_count:<9,} CPU {cpu:8.4f} ms, wall {wall:8.4f} ms"
    line += f", {measure_peak_mb(run_danioflow):5.2f} MB"
    if peer:
        peer_cpu, peer_wall = time_per_call_ms(run_peer)
        line += f" | PyInform {peer_cpu:8.3f} ms, wall {peer_wall:8.3f} ms"
        line += f" | {peer_cpu / cpu:5.1f}x (target {target_ratio}x)"
        line += f", differs by {np.abs(bits - np.array(run_peer())).max():.0e}"
    print(line, flush=True)


def benchmark_trial(fish_count, minutes):
    rng, frame_count = np.random.default_rng(fish_count), minutes * 60 * 15
    leader = simulate_fish_path(frame_count, 15, rng)
    paths = {"0": leader} | {
        str(n): simulate_fish_path(frame_count, 15, rng, leader) for n in range(1, fish_count)
    }
    trial = Trial("trial", tuple(paths), dict.fromkeys(paths, "focal"), {})
    trials, scale = [(trial, add_tracking_noise(paths, 15, rng))], Scale("position", "y", 2, 7)

    def analyse_trial():
        return build_link_tables(trials, 0.2, InfluenceSettings(), scale, 1)

    peak_mb, timing = measure_peak_mb(analyse_trial), time_call(analyse_trial, repeats=1)
    print(
        f"Every link of {fish_count} fish over {minutes} min, by all three estimators: "
        f"CPU {timing.cpu_s:.2f} s, wall {timing.wall_s:.2f} s, {peak_mb:.0f} MB"
    )


if __name__ == "__main__":
    peer = None
    if package := find_peer("pyinform", "lib/python*/site-packages/pyinform"):
        sys.path.append(str(package.parent))  # last, so that both use this NumPy
        from pyinform import transfer_entropy as peer
    for case in CASES:
        compare_with_peer(*case, peer)
    for size in ((2, 5), (2, 60), (8, 5)):
        benchmark_trial(*size)
