import hashlib
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from danioflow.archive.container import create_archive
from danioflow.archive.verify import verify_archive
from danioflow.config.archived import get_archive_path
from danioflow.core.errors import InputError

FIGURE = "results/response/main/response.pdf"


def test_an_archive_reruns_with_its_own_code_and_nothing_else(
    small_study, danioflow, digests, tmp_path, tmp_path_factory
):
    external_directory = tmp_path_factory.mktemp("elsewhere")
    shutil.move("animals.tsv", external_directory)
    config = Path("config/config.yaml")
    config.write_text(
        config.read_text().replace("animals.tsv", str(external_directory / "animals.tsv"))
    )
    Path("results/response/dropped").mkdir(parents=True)
    Path("results/response/dropped/contrasts.csv").touch()

    danioflow("archive", "study.tar.gz")
    assert "already exists" in danioflow("archive", "study.tar.gz", fails=True)
    danioflow("archive", "whole.zip", "--videos")
    assert "whole/data/filmed.mp4" in zipfile.ZipFile("whole.zip").namelist()
    assert "are as they were packed" in danioflow("verify", "study.tar.gz")

    shutil.unpack_archive("study.tar.gz", tmp_path_factory.mktemp("reviewer"))
    copy = next(external_directory.parent.glob("reviewer*/study"))
    video = hashlib.sha256(Path("data/filmed.mp4").read_bytes()).hexdigest()
    assert f"{video}  data/filmed.mp4" in (copy / "RECORDINGS.sha256").read_text()
    assert not list(copy.rglob("*.mp4"))
    assert not (copy / "results/response/dropped").exists()
    expected = digests(copy / "results")
    for directory in (external_directory, "data", copy / "results"):
        shutil.rmtree(directory)

    def run_in_copy(*arguments):
        command = [Path(sys.executable).with_name("danioflow"), *arguments]
        env = os.environ | {"PYTHONPATH": str(copy / "software")}
        return subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True)

    assert run_in_copy("run", FIGURE).returncode == 0
    assert digests(copy / "results", "*.pdf") == {FIGURE[8:]: expected[FIGURE[8:]]}
    assert run_in_copy("run").returncode == 0
    assert digests(copy / "results") == expected
    assert run_in_copy("verify", ".").returncode == run_in_copy("check").returncode == 0

    with (copy / config).open("a") as file:
        file.write("activity: {threshold: 3}\n")
    assert "made with other settings" in run_in_copy("run").stderr
    assert "config/config.yaml has changed" in run_in_copy("verify", ".").stderr


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tar"])
def test_damage_to_an_archive_is_found(tmp_path, name):
    data, manifest, path = tmp_path / "data", tmp_path / "sums", tmp_path / name
    data.write_bytes(hashlib.shake_128(b"seed").digest(50_000))
    manifest.write_text(f"{hashlib.sha256(data.read_bytes()).hexdigest()}  é/data\n", "utf-8")
    with create_archive(path) as add:
        add(manifest, "a/SHA256SUMS")
        add(data, "a/é/data")
    assert verify_archive(path) == 1
    content = path.read_bytes()
    for damaged in (content[:30_000], content[:30_000] + bytes(8) + content[30_008:], b"", b"text"):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=r"damaged|has changed"):
            verify_archive(path)


@pytest.mark.parametrize("raw_path", ["/data/a.csv", "../a.csv", r"C:\data\a.csv", "~/a.csv"])
def test_a_file_outside_the_study_is_packed_inside_the_archive(raw_path):
    assert get_archive_path(raw_path).match("archive-data/outside/*/a.csv")
