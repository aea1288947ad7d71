"""The config, sheets, plate maps and saved repertoires of an archive, with relocated paths."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from danioflow.archive.relocation import Relocation
from danioflow.config.archived import locate_file
from danioflow.config.model import CONFIG_PATH
from danioflow.config.study import Study
from danioflow.io.spreadsheets import is_workbook, read_cells, read_head, read_text


def relocate_inputs(study: Study, relocation: Relocation) -> tuple[dict[str, Path], dict[str, str]]:
    """Return the unchanged files and the rewritten texts, each by archive path."""
    config, texts = study.config, {}
    plate_maps = [entry.recording.factors.get("plate_map") for entry in study.entries.values()]
    raw_paths = [config.recordings, config.animals, config.events, config.corrections, *plate_maps]
    sheets = {}
    for raw_path in dict.fromkeys(filter(None, raw_paths)):
        if (path := _find_file(raw_path)).is_file():
            # A workbook's metadata holds its author and its directory.
            suffix = ".tsv" if is_workbook(read_head(path, 8)) else ""
            sheets[relocation.add_file(raw_path, suffix)] = path
    files = {
        relocation.add_file(raw_path): _find_file(raw_path)
        for *_, settings in config.iter_analyses()
        for raw_path in settings.input_files
    }

    for name, path in sheets.items():
        rows = read_cells(path)
        redacted = [list(map(relocation.redact_text, row)) for row in rows]
        if redacted == rows and not is_workbook(read_head(path, 8)):
            files[name] = path
        else:
            texts[name] = _format_sheet(redacted, "," if name.lower().endswith(".csv") else "\t")
    original = read_text(CONFIG_PATH)
    if (rewritten := "".join(_rewrite_config(original, relocation))) == original:
        files[CONFIG_PATH] = Path(CONFIG_PATH)
    else:
        texts[CONFIG_PATH] = rewritten
    return files, texts


def _find_file(raw_path: str) -> Path:
    return Path(locate_file(raw_path.replace("\\", "/")))


def _format_sheet(rows: list[list[str]], separator: str) -> str:
    """Format `rows`, padded to equal length so that the reader detects `separator`."""
    width, output = max(map(len, rows)), io.StringIO()
    is_ambiguous = any(re.search("[\t;,|]", cell) for row in rows for cell in row)
    writer = csv.writer(
        output,
        delimiter=separator,
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if is_ambiguous else csv.QUOTE_MINIMAL,
    )
    writer.writerows(row + [""] * (width - len(row)) for row in rows)
    return output.getvalue()


def _rewrite_config(text: str, relocation: Relocation) -> Iterator[str]:
    """Yield fragments of the config with its values and comments redacted, and its layout kept."""
    offset = 0
    for token in yaml.scan(text, yaml.SafeLoader):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            start, end = token.start_mark.index, token.end_mark.index
            yield relocation.redact_text(text[offset:start])
            if (value := relocation.redact_text(token.value)) == token.value:
                yield text[start:end]
            else:
                # A block scalar includes its final line break.
                yield json.dumps(value, ensure_ascii=False) + "\n" * (token.style in ("|", ">"))
            offset = end
    yield relocation.redact_text(text[offset:])
