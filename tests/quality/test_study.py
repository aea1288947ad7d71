import numpy as np
import pandas as pd
import pytest

from danioflow.core.plates import STANDARD_PLATES
from danioflow.core.recording import RecordingInfo
from danioflow.quality.figures.checks import draw_recordings
from danioflow.quality.report import build_section
from danioflow.quality.study import check_study, combine_exclusions
from danioflow.study.model import Animal, Recording, Selection
from danioflow.tables import write_csv

WELLS = STANDARD_PLATES["plate96"].wells
OUTER = np.array([well[0] in "AH" or well[1:] in ("1", "12") for well in WELLS])
NO_LIGHT = pd.DataFrame({"verdict": []})


def check_simulated_study(scales, groups=("wt",) * 96, excluded=None, seed=0):
    """Check a study with a plate for each of `scales`, which multiply its wells' activity."""
    rng, names = np.random.default_rng(seed), [f"p{n}" for n in range(len(scales))]
    animals = {
        well: Animal({"genotype": group}, (excluded or {}).get(well, ""))
        for well, group in zip(WELLS, groups, strict=True)
    }
    recordings = tuple(Recording(name, name, {"arena": "plate96"}, animals) for name in names)
    constant_columns = {
        "animal": WELLS,
        "flags": "",
        "lost_percent": 0.0,
        "jumps": np.nan,
        "slow_step": np.nan,
    }
    checks = {
        name: pd.DataFrame(constant_columns | {"activity": scale * rng.gamma(25, 0.4, 96)})
        for name, scale in zip(names, scales, strict=True)
    }
    infos = dict.fromkeys(names, RecordingInfo("activity", tuple(WELLS), 600))
    return check_study(
        Selection("study", recordings), infos, checks, dict.fromkeys(names, NO_LIGHT)
    )[:2]


def test_injected_edge_and_plate_effects_are_flagged_on_their_plates():
    _, table = check_simulated_study([1, 1, np.where(OUTER, 0.7, 1), 1.6, 1])
    assert table["flags"].tolist() == ["", "", "edge", "plate", ""]
    assert table["edge_low"][2] < -30 < table["edge_high"][2]
    assert table["plate_percent"][3] == pytest.approx(60, abs=10)
    assert len(draw_recordings(table).axes) == 3


def test_an_inactive_group_on_the_edge_is_not_an_edge_effect():
    mutant = np.array([well[0] in "ABH" for well in WELLS])
    _, table = check_simulated_study(
        [np.where(mutant, 0.3, 1)] * 100, np.where(mutant, "hom", "wt")
    )
    assert set(table["flags"]) == {""}
    assert 90 <= ((table["edge_low"] < 0) & (table["edge_high"] > 0)).sum() <= 99


def test_an_active_well_that_is_marked_empty_raises_the_map_flag():
    animals, table = check_simulated_study(
        [np.arange(96) != 0], excluded={"A1": "empty well", "H12": "empty well"}
    )
    assert animals.loc[animals["flags"] != "", "animal"].tolist() == ["H12"]
    assert table.loc[0, ["flags", "animals", "kept"]].tolist() == ["map", 96, 94]


def test_every_animal_is_analysed_or_has_a_reason():
    checks = pd.DataFrame(
        {
            "recording": ["p", "p", "p", "q"],
            "animal": ["A1", "A2", "A3", "A1"],
            "flags": ["still", "", "", ""],
            "left_out": ["", "bent", "", ""],
        }
    )
    first = checks[:3].assign(left_out=["", "bent", "no dose given"])
    second = checks[:3].assign(left_out=["no data", "bent", "not selected by `where`"])
    table = combine_exclusions(checks, {"dose: a": first, "response: b": second})
    assert table["analysed"].tolist() == [True, False, False, False]
    assert table["left_out"].tolist() == ["", "bent", "no dose given", "not selected by `where`"]
    assert table.loc[0, ["dose: a", "response: b"]].tolist() == ["analysed", "no data"]


def test_flags_are_counted_by_group(tmp_path):
    infos = dict.fromkeys("abcdef", RecordingInfo("tracks", ("1", "2"), 60, 25, "px"))
    animals = {"1": Animal({"genotype": "het"}), "2": Animal({"genotype": "wt"})}
    recordings = tuple(Recording(name, name, {"arena": "tank"}, animals) for name in infos)
    animal_checks = pd.DataFrame(
        {"animal": ["1", "2"], "flags": ["still", ""], "activity": [0, 1.0]}
    )
    checks = dict.fromkeys(infos, animal_checks.assign(lost_percent=0.0, jumps=0))
    result = check_study(
        Selection("study", recordings), infos, checks, dict.fromkeys(infos, NO_LIGHT)
    )

    (tmp_path / "qc").mkdir()
    write_csv(result.recordings, tmp_path / "qc/recordings.csv")
    write_csv(result.metadata, tmp_path / "recordings.csv")
    _, flagged = build_section(tmp_path / "qc", combine_exclusions(result.animals, {})).findings
    assert "6 still" in flagged and flagged.endswith("By group, het: 6.")
