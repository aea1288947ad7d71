import pytest

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.dose.doses import parse_doses
from danioflow.dose.settings import DoseSettings


@pytest.mark.parametrize(
    ("labels", "settings", "values", "unit"),
    [
        (["10", "0", "0.10", "1e-2"], {}, {"0": 0, "1e-2": 0.01, "0.10": 0.1, "10": 10}, ""),
        (
            ["300 nM", "1 µM", "3µM", "DMSO"],
            {},
            {"DMSO": 0, "300 nM": 0.3, "1 µM": 1, "3µM": 3},
            "µM",
        ),
        (
            ["0", "1 mg/L", "2 ug/mL"],
            {"unit": "µg/L"},
            {"0": 0, "1 mg/L": 1e3, "2 ug/mL": 2e3},
            "µg/L",
        ),
        (["0.1% DMSO", "0.1", "1"], {}, {"0.1% DMSO": 0, "0.1": 0.1, "1": 1}, ""),
        (["4-AP", "DMSO", "0.1", "1"], {}, {"DMSO": 0, "0.1": 0.1, "1": 1}, ""),
        (["4-AP", "10 uM", "1 mM"], {"unit": "uM"}, {"10 uM": 10, "1 mM": 1000}, "uM"),
        (["5 mM PTZ", "PTZ in DMSO", "5 dpf", "1", "3"], {}, {"1": 1, "3": 3}, ""),
        (["0", "0.5%", "1 %"], {}, {"0": 0, "0.5%": 0.5, "1 %": 1}, "%"),
        (["0", "1 mg L-1", "5 ug/l"], {}, {"0": 0, "5 ug/l": 0.005, "1 mg L-1": 1}, "mg L-1"),
        (["0", "5 lux"], {"unit": "lux"}, {"0": 0, "5 lux": 5}, "lux"),
        (["PTZ", "0", "1"], {}, {"0": 0, "1": 1}, ""),
        (["1", "5", "water"], {"reference": "water"}, {"water": 0, "1": 1, "5": 5}, ""),
        (
            ["high", "control", "low"],
            {"doses": {"low": 1, "high": 10}},
            {"control": 0, "low": 1, "high": 10},
            "",
        ),
    ],
)
def test_labels_become_doses_in_one_unit(labels, settings, values, unit):
    doses = parse_doses(labels, settings.get("reference", ""), DoseSettings(**settings))
    assert (list(doses.values.items()), doses.unit) == (list(values.items()), unit)


@pytest.mark.parametrize(
    ("doses", "settings", "message"),
    [
        (["low", "high"], "{}", "line 3: dose.d: the labels high, low are not doses"),
        (["1 µM", "1 mg/L"], "{}", "cannot be converted to"),
        (["3 dpf", "5 dpf"], "{}", "the labels 3 dpf, 5 dpf are not doses"),
        (["0", "1,000 nM"], "{}", "may have a decimal mark or a thousands separator"),
        (["0", "1"], "{reference: 1}", "the reference 1 is not the lowest dose"),
        (["0", "low"], "{doses: {lwo: 1}}", "did you mean 'low'"),
        (["0", "1"], "{endpoints: [sped]}", "did you mean 'speed'"),
    ],
)
def test_labels_that_form_no_series_are_rejected_when_the_study_loads(
    write, doses, settings, message
):
    write(
        {
            "config/config.yaml": f"recordings: r.tsv\nanimals: a.tsv\ndose: {{d: {settings}}}",
            "r.tsv": "recording|path|arena\np|p.csv|plate6",
            "a.tsv": f"animal|dose\nA1|{doses[0]}\nA2|{doses[1]}",
            "p.csv": "",
        }
    )
    with pytest.raises(InputError, match=message):
        load_study()
