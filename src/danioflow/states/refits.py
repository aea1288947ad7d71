"""The analyses that refit a model many times: the permutation tests and the robustness check."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from danioflow.core.errors import InputError
from danioflow.states.parallel import ProgressCallback, map_in_threads
from danioflow.states.parameters import Parameters
from danioflow.states.search import estimate_parameters, find_best_maximum
from danioflow.states.series import SpeedSeries
from danioflow.states.settings import StatesSettings
from danioflow.states.speeds import select_analysed_rows
from danioflow.states.starting_points import build_starting_points
from danioflow.states.summary import SelectedModel
from danioflow.states.surrogates import CircularShifter
from danioflow.stats.seeds import create_rng

DROPPED_FRACTION = 0.3
_TEST_COLUMNS = ["method", "delta_aic", "p", "as_large", "permutations", "speeds", "note"]
_PERMUTATION_COLUMNS = ["method", "permutation", "delta_aic", "converged"]
_AIC_TOLERANCE = 0.01  # the precision of a refit; closer values are ties


class _PermutationTest:
    """A test of model 3's AIC gain over model 2, against surrogate neighbours.

    `draw_neighbour` returns the surrogate speeds, which are fitted from the same starts as the
    real ones.
    """

    def __init__(
        self,
        series: SpeedSeries,
        draw_neighbour: Callable[[np.random.Generator], np.ndarray],
        start_count: int,
        seed: int,
        threads: int,
    ) -> None:
        self.series, self.draw_neighbour = series, draw_neighbour
        self.two_state = estimate_parameters(series, 2, start_count, seed, threads)
        two_state = self.two_state.parameters
        self.starts = build_starting_points(series, 3, start_count, seed, two_state)
        self.social = estimate_parameters(series, 3, start_count, seed, threads, two_state)

    def refit(self, rng: np.random.Generator) -> tuple[float, bool]:
        """Return the AIC gain with one draw of surrogates, and whether that fit converged."""
        surrogate = replace(self.series, neighbour=self.draw_neighbour(rng))
        estimate = find_best_maximum(surrogate, self.starts)
        return self.two_state.aic - estimate.aic, estimate.converged

    def summarize(self, method: str, refits: pd.DataFrame) -> tuple:
        """Return this test's row. Only the default `method` counts the observed gain as a draw."""
        gain, observed = self.two_state.aic - self.social.aic, int(method == "default")
        exceedance_count = int((refits["delta_aic"] >= gain - _AIC_TOLERANCE).sum())
        p, note = (exceedance_count + observed) / (len(refits) + observed), ""
        if not (self.two_state.converged and self.social.converged):
            p, note = np.nan, "No p-value: model 2 or 3 did not converge."
        elif failure_count := int((~refits["converged"]).sum()):
            note = f"{failure_count} of the {method} test's {len(refits)} refits did not converge."
        return method, gain, p, exceedance_count, len(refits), self.series.observation_count, note


def run_permutation_tests(
    speeds: pd.DataFrame,
    settings: StatesSettings,
    seed: int,
    threads: int = 1,
    report_progress: ProgressCallback | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Test the social state in `speeds` by the default method and by the paper's.

    Return a table with a row per method, and one with the AIC gain of each permutation. Both are
    empty if the animals have no neighbours. The results do not depend on `threads`.
    """
    if "neighbour" not in speeds:
        return pd.DataFrame(columns=_TEST_COLUMNS), pd.DataFrame(columns=_PERMUTATION_COLUMNS)
    rows, search_options = select_analysed_rows(speeds), (settings.starts, seed, threads)
    shifter = CircularShifter(speeds, settings.lag_steps)
    series = SpeedSeries.from_table(rows, settings.floor)
    tests = {"default": _PermutationTest(series, shifter.draw_neighbour_speeds, *search_options)}
    complete_rows = rows[rows["all_tracked"]]
    pooled = complete_rows["neighbour_speed"].to_numpy()
    with suppress(InputError):  # too few complete steps, which the table then notes
        series = SpeedSeries.from_table(complete_rows, settings.floor)
        tests["paper"] = _PermutationTest(
            series, lambda rng: rng.permutation(pooled), *search_options
        )

    def run_permutation(task: tuple[str, int]) -> tuple[str, int, float, bool]:
        return *task, *tests[task[0]].refit(create_rng(seed, "permutation", *task))

    tasks = [(method, n + 1) for n in range(settings.permutations) for method in tests]
    results = map_in_threads(run_permutation, tasks, threads, report_progress)
    refits = pd.DataFrame(sorted(results), columns=_PERMUTATION_COLUMNS)
    summaries = [tests[method].summarize(method, part) for method, part in refits.groupby("method")]
    if "paper" not in tests:
        summaries.append(("paper", *[np.nan] * 5, "Too few steps have all fish tracked."))
    return pd.DataFrame(summaries, columns=_TEST_COLUMNS), refits


def refit_subsamples(
    speeds: pd.DataFrame,
    selected: SelectedModel,
    settings: StatesSettings,
    seed: int,
    threads: int = 1,
    report_progress: ProgressCallback | None = None,
) -> pd.DataFrame:
    """Refit the `selected` model `settings.refits` times, each without 30% of `speeds`.

    A dropped speed becomes missing, so the others keep their time steps. Each refit starts from
    the full-data estimate. Return a row of parameters per refit.
    """
    series = SpeedSeries.from_table(select_analysed_rows(speeds), settings.floor)
    start, count = Parameters.from_dict(selected.parameters).clip_probabilities(), len(series.speed)

    def refit_subsample(number: int) -> dict[str, float]:
        rng, speed = create_rng(seed, "robustness", number), series.speed.copy()
        dropped = rng.choice(count, round(DROPPED_FRACTION * count), replace=False, shuffle=False)
        speed[dropped] = np.nan
        estimate = find_best_maximum(replace(series, speed=speed), [start])
        row = {"model": selected.model, "refit": number, "converged": estimate.converged}
        return row | estimate.parameters.to_dict(series.has_zeros)

    numbers = range(1, settings.refits + 1)
    return pd.DataFrame(map_in_threads(refit_subsample, numbers, threads, report_progress))
