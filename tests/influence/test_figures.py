import numpy as np

from danioflow.influence.figures.groups import draw_figures
from danioflow.influence.report import build_section
from danioflow.influence.settings import InfluenceSettings
from danioflow.influence.simulate import simulate_fish_path
from danioflow.influence.summary import Scale
from danioflow.io.store import write_json
from danioflow.tables import read_csv, write_csv


def test_a_trial_too_short_to_test_is_still_drawn_and_reported(analyse, tmp_path):
    rng, scale = np.random.default_rng(0), Scale("position", "y", 2, 7)
    results = analyse(
        {"t": {name: simulate_fish_path(60, 5, rng) for name in ("_a", r"$\x$", "c")}},
        with_figure_data=True,
    )
    summary = results.pop("summary")
    write_json(tmp_path / "summary.json", summary)
    write_json(tmp_path / "scale.json", scale)
    for name, table in (results | {"animals": results["animals"].reset_index()}).items():
        write_csv(table, tmp_path / f"{name}.csv")

    figures = dict(draw_figures(lambda name: read_csv(tmp_path / f"{name}.csv"), summary, scale))
    for figure in figures.values():
        figure.draw_without_rendering()
    legend = figures["series"].axes[0].get_legend()
    assert [text.get_text() for text in legend.texts] == ["_a", r"$\x$", "c"]
    assert all("no data" in text.get_text() for text in figures["network"].axes[0].texts)
    assert (
        build_section(tmp_path, InfluenceSettings())
        .findings[0]
        .startswith("No link could be tested")
    )
