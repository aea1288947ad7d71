"""The content of an archive."""

import platform
from collections.abc import Iterable
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from msgspec.structs import replace

from danioflow.archive import software
from danioflow.archive.container import create_archive, get_root_name
from danioflow.archive.inputs import relocate_inputs
from danioflow.archive.relocation import Relocation
from danioflow.archive.verify import MANIFEST
from danioflow.config import archived
from danioflow.config.study import Study
from danioflow.core.recording import RecordingInfo
from danioflow.io.atomic import write_atomically
from danioflow.io.checksums import get_checksum
from danioflow.io.paths import CORRECTION_ANCHORS_PATH, RECORDING_INFO_PATH
from danioflow.io.provenance import collect_versions
from danioflow.io.store import read_json


def pack_study(study: Study, results: Iterable[Path], path: Path, include_videos: bool) -> None:
    """Write the archive of `study`, whose `results` are up to date, to `path`."""
    # Uncorrected tracks are omitted, since only a study with its videos uses them.
    files = {file.as_posix(): file for file in results if file.parts[1] != "tracking"}
    versions = collect_versions(files)
    files |= {f"software/{name}": file for name, file in software.list_code_files().items()}
    relocation = Relocation()
    texts, recording_versions, checksums = {}, {}, dict[str, str]()
    for name, entry in study.entries.items():
        origin, directory = _get_origin(study, name), archived.get_store(name).as_posix()
        paths = origin.source.paths
        archive_paths = relocation.add_recording(entry.recording.factors["path"], paths)
        origin = replace(origin, source=replace(origin.source, paths=archive_paths))
        texts[f"{directory}/origin.json"] = msgspec.json.format(
            msgspec.json.encode(origin)
        ).decode()
        checksums |= zip(archive_paths, origin.checksums, strict=True)
        if include_videos or not origin.source.is_video:
            located = zip(archive_paths, map(archived.locate_file, paths), strict=True)
            files |= {
                archive_path: Path(file) for archive_path, file in located if Path(file).exists()
            }
        for part, result in archived.ARCHIVED_RESULTS.items():
            files[f"{directory}/{part}"] = Path(result.format(recording=name))
        if (anchors := Path(CORRECTION_ANCHORS_PATH.format(recording=name))).exists():
            files[anchors.as_posix()] = anchors
        info = read_json(RECORDING_INFO_PATH.format(recording=name), RecordingInfo)
        recording_versions[f"{directory}/tracks.parquet"] = info.software
    input_files, input_texts = relocate_inputs(study, relocation)
    files |= input_files
    texts["RECORDINGS.sha256"] = _format_manifest(checksums)
    texts |= _render_documents(study, sorted(files), checksums.keys() <= files.keys(), versions)
    texts["software/versions.csv"] = software.format_versions(versions | recording_versions)
    texts = {name: relocation.replace_paths(text) for name, text in texts.items()}
    _write_archive(path, files, texts | input_texts, relocation)


def _get_origin(study: Study, recording: str) -> archived.Origin:
    """Return the origin of `recording`, which is stored if `study` is an unpacked archive."""
    if archived.list_archived_files(recording):
        return archived.read_origin(recording)
    source, tracked = study.entries[recording].source, study.tracking_origins.get(recording)
    checksums = tracked.checksums if tracked else list(map(get_checksum, source.paths))
    corrections = study.corrections.get(recording, [])
    return archived.Origin(
        source, study.get_stages(recording).extract_stages(), corrections, checksums
    )


def _write_archive(
    path: Path, files: dict[str, Path], texts: dict[str, str], relocation: Relocation
) -> None:
    """Write `files` and `texts`, both by archive path, and a manifest of their checksums."""
    with TemporaryDirectory() as scratch, create_archive(path) as add_file:

        def write_text(name: str, text: str) -> None:
            files[name] = Path(scratch, f"text {name}")
            write_atomically(files[name], text.encode())

        for name, text in texts.items():
            write_text(name, text)
        for name in filter(_is_generated, list(files)):
            files[name] = relocation.rewrite_result(files[name], Path(scratch, name))
        write_text(
            MANIFEST, _format_manifest({name: get_checksum(file) for name, file in files.items()})
        )
        for name, file in sorted(files.items()):
            add_file(file, f"{get_root_name(path)}/{name}")


def _is_generated(name: str) -> bool:
    """Whether the archive path `name` is a workflow output, which may contain local paths."""
    return name.startswith(("results/", f"{archived.get_store('').as_posix()}/"))


def _format_manifest(checksums: dict[str, str]) -> str:
    return "".join(f"{checksum}  {name}\n" for name, checksum in sorted(checksums.items()))


def _render_documents(
    study: Study, names: list[str], has_all_recordings: bool, versions: dict[str, dict[str, str]]
) -> dict[str, str]:
    """Return the README and the files that install the software, by archive path."""
    templates = Environment(
        loader=PackageLoader("danioflow.archive"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
    )
    pins = software.pin_versions(versions.values())
    context = {
        "config": study.config,
        "recordings": len(study.entries),
        "complete": has_all_recordings,
        "figure": min((name for name in names if name.endswith(".pdf")), key=len, default=None),
        "version": pins.pop("danioflow"),
        "python": pins.pop("python"),
        "system": f"{platform.system()} {platform.machine()}",
        "today": date.today(),
    }
    return {
        "README.md": templates.get_template("README.md.jinja").render(context),
        "software/pyproject.toml": templates.get_template("pyproject.toml.jinja").render(context),
        "software/requirements.txt": "".join(
            f"{name}=={version}\n" for name, version in pins.items()
        ),
        "software/LICENSE": software.read_licence(),
    }
