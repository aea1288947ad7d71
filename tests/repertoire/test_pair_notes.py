import pandas as pd

from danioflow.report.pair_notes import describe_test_notes


def test_a_note_names_its_state_unless_all_states_share_it():
    tests = pd.DataFrame(
        {
            "a": ["het", "het", "hom", "hom"],
            "note": ["", "No p-value: all values are equal.", *["One plate a group."] * 2],
        }
    ).assign(b="wt", within="", minus_within="")
    labels = pd.Series(["time still", "time in cluster 2"] * 2)
    assert list(describe_test_notes(tests, labels)) == [
        "hom against wt: One plate a group.",
        "For time in cluster 2: het against wt: No p-value: all values are equal.",
    ]
