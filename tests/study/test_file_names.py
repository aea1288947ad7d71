import re
from pathlib import Path

import pytest

from danioflow import snakefile
from danioflow.config.model import ANALYSES
from danioflow.study.file_names import find_name_errors


@pytest.mark.parametrize(
    ("section", "names", "expected"),
    [
        ("response", ["Main", "main"], "case-insensitive"),
        ("response", ["\u00e9", "e\u0301"], "case-insensitive"),
        ("endpoints", ["Definitions.csv"], "collides with an output file"),
        ("recordings", ["recordings.png"], "collides with an output file"),
        ("recordings", ["a", "A.html"], "of recording 'a'"),
        ("recordings", ["a", "a_plate_map"], "of recording 'a'"),
        ("dose", ["é" * 61], "1 to 120"),
    ],
)
def test_invalid_name_is_reported(section, names, expected):
    errors = find_name_errors(names, section)
    assert list(errors) == names[-1:]
    assert expected in errors[names[-1]]


def test_similar_names_are_valid():
    assert not find_name_errors(["animals", "recordings", "b.html", "con"], "recordings")


def test_every_fixed_output_name_is_reserved():
    rules = "".join(path.read_text("utf-8") for path in Path(snakefile()).parent.rglob("*.smk"))
    sections = {"qc": "recordings"} | {section: section for section in ANALYSES}
    outputs = re.findall(r'"results/(\w+)/(\w+\.\w+)"', rules)
    outputs += [log for log in re.findall(r'"logs/(\w+)/(\w+\.log)"', rules) if log[0] != "qc"]
    outputs = [(sections[directory], name) for directory, name in outputs if directory in sections]
    assert len(outputs) >= 7
    assert [name for section, name in outputs if not find_name_errors([name], section)] == []


def test_check_reports_colliding_analysis_names(write, danioflow):
    write(
        {
            "config/config.yaml": "recordings: r.tsv\n"
            "endpoints: {Main: {}, main: {}, animals.csv: {}}",
            "r.tsv": "recording|path|arena\np|p.csv|plate6",
            "p.csv": "animal,start_s,activity\nA1,0,1\nA1,1,0",
        }
    )
    output = danioflow("check", fails=True)
    assert "endpoints.main: 'main' collides with 'Main'" in output
    assert "endpoints.animals.csv: 'animals.csv' collides" in output
