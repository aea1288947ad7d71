import pandas as pd
import pyarrow as pa
import pytest
from msgspec.structs import replace

from danioflow.config.registry import ANALYSES
from danioflow.core.recording import RecordingInfo
from danioflow.endpoints.collect import pivot_provided
from danioflow.endpoints.columns import ALL_TIME
from danioflow.endpoints.measure import measure_endpoints
from danioflow.endpoints.rule_inputs import Provider
from danioflow.endpoints.table import read_table
from danioflow.study.model import Stimulus


@pytest.fixture(scope="module")
def columns(tmp_path_factory):
    """The columns of two hours of bins with three light changes, read back from a file."""
    bins = pd.DataFrame({"animal": "A1", "start_s": range(7200), "width_s": 1.0})
    bins["activity"] = 1.0 * (bins["start_s"] % 300 < 100)
    info = RecordingInfo("activity", ("A1",), 7200, activity_unit="mm per 1 s")
    events = [Stimulus(1800 * n, ("light_on", "light_off")[n % 2]) for n in (1, 2, 3)]
    events += [Stimulus(time_s, "tap") for time_s in (100, 200, 300)] + [Stimulus(400, "dark_1")]
    events.sort(key=lambda event: event.time_s)
    path = tmp_path_factory.mktemp("measures") / "recording.parquet"
    measure_endpoints([pa.Table.from_pandas(bins)], list, info, events).write(path)
    return {column.name: column for column in read_table(path).columns}


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("freezing_dark", "time freezing in the dark"),
        ("sleep_bouts_light_2", "sleep bout rate in light period 2"),
        ("sleep_bout_length", "sleep bout length"),
        ("response_size_light_off", "response to light off"),
        ("response_size_dark_1_event", "response to dark 1 event"),
    ],
)
def test_a_measured_column_has_its_label(columns, name, label):
    assert columns[name].label == label


def test_a_variant_follows_the_name_and_the_label(columns):
    column = replace(columns["distance_dark"], variant="in_px")
    assert (column.name, column.label) == ("distance_dark_in_px", "distance in the dark (in px)")


def test_a_phase_is_separate_from_the_label_and_a_stimulus_is_not(columns):
    period, stimulus = columns["freezing_dark_1"], columns["habituation_tap"]
    assert (period.label_without_phase, period.phase.label) == ("time freezing", "dark 1")
    assert (stimulus.label_without_phase, stimulus.phase) == ("habituation to tap", ALL_TIME)


def describe_provided(section, name, endpoint):
    row = {"recording": "r", "animal": "A1", "endpoint": endpoint, "value": 1.0}
    table = pd.DataFrame([row | {"unit": "s", "definition": ""}])
    provider = Provider(section, name, ANALYSES[section].provided_endpoints)
    return pivot_provided(table, provider)["r"].columns[0]


@pytest.mark.parametrize(
    ("section", "name", "endpoint", "label"),
    [
        ("influence", "main", "influence_in", "influence received"),
        ("influence", "with_replica", "influence_out", "influence on others (with replica)"),
        ("response", "lights_off", "amount_2", "activity in the response (lights off, 2)"),
        ("response", "not_moved", "amount", "activity in the response (not moved)"),
        ("repertoire", "main", "share_{darting}", "share of time in cluster {darting}"),
        ("repertoire", "main", "share_still", "share of time still"),
        ("states", "shoals", "dwell_slow_s", "length of a stay in the slow state (shoals)"),
    ],
)
def test_a_provided_column_has_the_label_that_its_analysis_declares(section, name, endpoint, label):
    column = describe_provided(section, name, endpoint)
    assert (column.name, column.label) == (f"{section}_{name}_{endpoint}", label)
    assert column.analysis == f"{section}.{name}"


def test_an_undeclared_provided_endpoint_is_an_error():
    with pytest.raises(LookupError, match="'dwell' is not in the `provided_endpoints`"):
        describe_provided("states", "main", "dwell")
