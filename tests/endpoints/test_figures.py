from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from danioflow.endpoints.columns import ALL_TIME, EndpointColumn
from danioflow.endpoints.contrasts import build_comparison_tables
from danioflow.endpoints.figures.results import draw_figures
from danioflow.endpoints.phases import DARK, LIGHT, make_period
from danioflow.endpoints.settings import EndpointSettings
from danioflow.endpoints.simulate import build_layout, simulate_endpoints
from danioflow.endpoints.units import Unit
from danioflow.study.summary import SelectionSummary

SPECIAL_LABELS = ["<b>x</b>", "=1+1", r"$\x$", "+/-", "_hidden"]
LONG_LABELS = [f"a very long name of a transgenic line, number {n} (F2 incross)" for n in range(7)]
CASES = {
    "three": (LONG_LABELS[:3], 48, 13, False),
    "twelve": (SPECIAL_LABELS + LONG_LABELS, 96, 3, False),
    "crossed": (LONG_LABELS[:2], 48, 1, True),
    "single": (["all"], 1, 3, False),
}
PHASES = [ALL_TIME, LIGHT, DARK, *(make_period(p, n) for n in range(1, 6) for p in (LIGHT, DARK))]


def draw_case(labels, animal_count, phase_count, has_second_factor):
    columns = [
        EndpointColumn(name, name.replace("_", " "), Unit("s of middur per 60 s"), "", phase)
        for name in ("sleep", "waking_activity", "states_a_long_name_of_an_analysis_time_fast")
        for phase in PHASES[:phase_count]
    ]
    layout = build_layout(1, animal_count, True)
    trials = simulate_endpoints(layout, len(columns), 1.5, 0, np.random.default_rng(0))
    trials = trials.rename(columns={f"e{n}": column.name for n, column in enumerate(columns)})
    trials["group"] = pd.Categorical(np.resize(labels, animal_count), labels)
    if has_second_factor:
        trials["second"] = pd.Categorical(np.repeat(["vehicle", "valproic acid", "100 µM"], 16))
    tables = build_comparison_tables(trials, columns, EndpointSettings())
    counts = trials["group"].value_counts().to_dict()
    summary = SelectionSummary(
        "line", "drug" * has_second_factor, tuple(labels), labels[0], (), counts, ()
    )
    figures = dict(draw_figures(tables, columns, summary))
    return [figure for name, figure in figures.items() if len(tables[name]) or name != "replicates"]


def list_drawn_texts(figure, monkeypatch):
    figure.draw_without_rendering()
    figure.set_layout_engine(None)
    drawn = []
    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: drawn.append(text))
        figure.draw_without_rendering()
    return [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text()]


@pytest.mark.parametrize("case", CASES)
def test_no_text_overlaps_or_is_cut_off(case, monkeypatch):
    for figure in draw_case(*CASES[case]):
        texts = list_drawn_texts(figure, monkeypatch)
        boxes = [(text.get_window_extent().padded(-1), text.get_text()) for text in texts]
        assert boxes
        assert not [t for box, t in boxes if figure.bbox.count_contains(box.corners()) < 4]
        assert not [(s, t) for (a, s), (b, t) in combinations(boxes, 2) if a.overlaps(b)]
        if case == "twelve":
            assert all(any(label in text for _, text in boxes) for label in SPECIAL_LABELS)
