import pandas as pd

from danioflow.tables import read_csv, write_csv

LABELS = [
    "=1+1",
    "@x",
    "+cmd",
    "-/- treated",
    "+/+",
    "-/-",
    "-1.5",
    "NA",
    "0.10",
    'a,"b"',
    "'quote",
]


def test_only_formulas_are_escaped(tmp_path):
    write_csv(pd.DataFrame({"group": LABELS}), tmp_path / "t.csv")
    saved = pd.read_csv(tmp_path / "t.csv", dtype=str, keep_default_na=False)["group"]
    assert list(saved) == [f"'{label}" for label in LABELS[:4]] + LABELS[4:]


def test_labels_round_trip_as_text(tmp_path):
    write_csv(pd.DataFrame({"group": LABELS, "=x": 1.5}), tmp_path / "t.csv")
    assert read_csv(tmp_path / "t.csv").to_dict("list") == {
        "group": LABELS,
        "=x": [1.5] * len(LABELS),
    }
