import io
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from danioflow.archive.relocation import Relocation

ACCOUNT = "account_name"


def read_members(data, prefix=""):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for name in archive.namelist():
            yield prefix + name, archive.read(name)
            if name.endswith(".xlsx"):
                yield from read_members(archive.read(name), f"{name}/")


def test_archive_has_no_private_path_and_reruns(
    small_study, write, danioflow, tmp_path, tmp_path_factory
):
    home = tmp_path_factory.mktemp("home") / ACCOUNT
    home.mkdir()
    shutil.move("data/exported.csv", home)
    with pd.ExcelWriter(home / "animals.xlsx", engine="xlsxwriter") as writer:
        writer.book.set_properties({"author": ACCOUNT})
        pd.read_csv("animals.tsv", sep="\t").to_excel(writer, index=False)
    write(
        {
            "config/config.yaml": f"""
                recordings: {tmp_path}/recordings.tsv  # copied from /home/{ACCOUNT}/old.tsv
                animals: ../{home.parent.name}/{ACCOUNT}/animals.xlsx
                endpoints:
                  main: {{compare: genotype, endpoints: [activity]}}
                """,
            "recordings.tsv": "recording|path|arena|video\n"
            f"exported|{home}/*.csv|plate24|C:\\Users\\{ACCOUNT}\\plate.avi",
        }
    )
    inputs = {name: Path(name).read_bytes() for name in ("config/config.yaml", "recordings.tsv")}
    danioflow("archive", "study.zip")
    assert {name: Path(name).read_bytes() for name in inputs} == inputs
    data = Path("study.zip").read_bytes()
    for private in (ACCOUNT, str(tmp_path.parent)):
        assert [name for name, content in read_members(data) if private.encode() in content] == []
        assert private.encode() not in data
    danioflow("verify", "study.zip")

    copy = tmp_path_factory.mktemp("reviewer") / "study"
    shutil.unpack_archive("study.zip", copy.parent)
    for directory in (home, "config", copy / "results"):
        shutil.rmtree(directory)
    danioflow("run", "--directory", copy)
    danioflow("verify", copy)
    activity_path = copy / "results/activity/exported.parquet"
    expected = activity_path.read_bytes()
    activity_path.unlink()
    shutil.rmtree(copy / "archive-data/recordings")
    danioflow("run", "activity", "--directory", copy)
    assert activity_path.read_bytes() == expected


@pytest.mark.parametrize(
    ("pattern", "paths", "expected_pattern", "expected_paths"),
    [
        ("~/a.csv", ["~/a.csv"], "1/a.csv", ["1/a.csv"]),
        (r"C:\Users\bo\a.csv", ["C:/Users/bo/a.csv"], "1/a.csv", ["1/a.csv"]),
        ("/home/bo", ["/home/bo/a.csv"], "1", ["1/a.csv"]),
        ("/home/*/a", ["/home/al/a", "/home/bo/a"], "1/*/*", ["1/1/a", "1/2/a"]),
    ],
)
def test_external_recording_is_relocated(pattern, paths, expected_pattern, expected_paths):
    relocation, prefix = Relocation(), "archive-data/outside/"
    assert relocation.add_recording(pattern, paths) == tuple(prefix + p for p in expected_paths)
    assert relocation.redact_text(pattern) == prefix + expected_pattern
    note = relocation.replace_paths(f"Read {paths[0]}.")
    assert note == f"Read {prefix}{expected_paths[0]}."


@pytest.mark.parametrize("text", ["-/-", "+/+", "~5/min", "mg/l/h", "wt / ko", "https://a.org/b/c"])
def test_label_is_not_redacted(text):
    assert Relocation().redact_text(text) == text


@pytest.mark.parametrize(
    "text", ["/home/bo", "see ~bo/a.avi", r"D:\Users\bo smith\a.avi", r"\\nas\bo\a", "../bo/a"]
)
def test_directory_in_free_text_is_redacted(text):
    assert "bo" not in Relocation().redact_text(text)
