"""Archive paths for a study's files, which replace the paths that could identify an account."""

import html
import json
import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath, PureWindowsPath

from markupsafe import escape

from danioflow.config.archived import DATA_DIRECTORY

_OUTSIDE = DATA_DIRECTORY / "outside"
_TEXT_SUFFIXES = frozenset({".csv", ".tsv", ".json", ".html", ".txt"})
# The directory part of an absolute, home-relative or parent-relative path in free text.
_DIRECTORY = re.compile(
    r"""(?<![^\s"'(=,;\#])
    (?: [A-Za-z]:[\\/] | \\\\ | ~(?:[A-Za-z][\w.-]*)?[\\/] | \.\.[\\/] | /(?=\w[^\\/\s]*/) )
    (?: [^\\/\s"]+ (?:\ [^\\/\s"]+){0,3} [\\/]+ )*
    (?: (?:(?<=\bhome/)|(?<=\bUsers[\\/])) [\w.-]+ )?""",
    re.VERBOSE,
)


class Relocation:
    """Assigns archive paths, and replaces the original paths with them in text."""

    def __init__(self) -> None:
        self.replacements: dict[str, str] = {}  # original text to archived text
        # Numbered, since a hash would confirm a guessed account name.
        candidates = (_OUTSIDE / str(number) for number in count(1))
        unused = (PurePosixPath(path.as_posix()) for path in candidates if not path.exists())
        self._directories: dict[PurePosixPath, PurePosixPath] = defaultdict(lambda: next(unused))

    def add_file(self, path: str, suffix: str = "") -> str:
        """Return the archive path of `path`, with `suffix` appended."""
        normalized = _normalize_path(path)
        if _is_external(normalized):
            normalized = self._get_directory(normalized.parent) / normalized.name
        return self._record(path, f"{normalized}{suffix}")

    def add_recording(self, pattern: str, paths: Sequence[str]) -> tuple[str, ...]:
        """Return the archive paths of `paths`, to which `pattern` expands."""
        normalized = _normalize_path(pattern)
        files = list(map(_normalize_path, paths))
        parents = list(dict.fromkeys(file.parent for file in files))
        if not _is_external(normalized) or parents == [normalized.parent]:
            self.add_file(pattern)
            return tuple(map(self.add_file, paths))
        directory = self._get_directory(normalized)
        if parents == [normalized]:
            self._record(pattern, str(directory))
            return tuple(map(self.add_file, paths))
        # A wildcard may match an account name. Numbering the matches preserves their order.
        self._record(pattern, f"{directory}/*/*")
        return tuple(
            self._record(path, f"{directory}/{number}/{file.name}")
            for number, (path, file) in enumerate(zip(paths, files, strict=True), 1)
        )

    def redact_text(self, text: str) -> str:
        """Replace the directories in `text`, which is a cell, a config value or a comment."""
        if text in self.replacements:
            return self.replacements[text]
        redacted = _DIRECTORY.sub(
            lambda match: f"{self._get_directory(_normalize_path(match[0]))}/", text
        )
        return self._record(text, redacted)

    def replace_paths(self, text: str) -> str:
        """Apply `replacements` to generated text: plain, CSV, JSON, HTML or XML."""
        variants = {
            encode(original): encode(archived)
            for encode in (_escape_json, _escape_html, _escape_xml, _escape_csv, str)
            for original, archived in self.replacements.items()
            if re.search(r"\w", original)  # `~` and `..` also occur in formulas and links
        }
        matches = sorted(filter(text.__contains__, variants), key=len, reverse=True)
        if not matches:
            return text
        pattern = rf"(?<![\w/\\.+-])(?:{'|'.join(map(re.escape, matches))})(?![\w/+-]|\.\w)"
        return re.sub(pattern, lambda match: variants[match[0]], text)

    def rewrite_result(self, path: Path, output_path: Path) -> Path:
        """Return `output_path`, a copy with `replacements` applied, or `path` if none apply."""
        if not self.replacements or path.suffix not in {*_TEXT_SUFFIXES, ".xlsx"}:
            return path
        output_path.parent.mkdir(parents=True, exist_ok=True)
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as source, zipfile.ZipFile(output_path, "w") as target:
                for member in source.infolist():
                    target.writestr(member, self._replace_bytes(source.read(member)))
            return output_path
        original = path.read_bytes()
        if (replaced := self._replace_bytes(original)) == original:
            return path
        output_path.write_bytes(replaced)
        return output_path

    def _replace_bytes(self, data: bytes) -> bytes:
        text = self.replace_paths(data.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _get_directory(self, directory: PurePosixPath) -> PurePosixPath:
        """Return the archive directory of `directory`. An external one is numbered on first use."""
        return self._directories[directory] if _is_external(directory) else directory

    def _record(self, original: str, archived: str) -> str:
        """Add the replacement of `original` with `archived` if they differ; return the latter."""
        if original not in (archived, f"./{archived}"):
            self.replacements[original] = archived
        return archived


def _normalize_path(raw_path: str) -> PurePosixPath:
    """Return `raw_path`, with either separator, relative to the study or else absolute."""
    path = Path(raw_path.replace("\\", "/"))
    if not _is_external(PurePosixPath(path.as_posix())):
        return PurePosixPath(path.as_posix())
    with suppress(RuntimeError):  # the home directory of an unknown user
        path = path.expanduser()
    if path.is_absolute() or not (PureWindowsPath(path).anchor or raw_path.startswith("~")):
        # The file's own name is kept, since readers use it, even if it is a symbolic link.
        is_directory = os.path.isdir(path) or path.name == ".."  # noqa: PTH112
        path = path.resolve() if is_directory else path.parent.resolve() / path.name
        if path.is_relative_to(Path.cwd()):
            path = path.relative_to(Path.cwd())
    return PurePosixPath(path.as_posix())


def _is_external(path: PurePosixPath) -> bool:
    return bool(PureWindowsPath(path).anchor) or ".." in path.parts or str(path).startswith("~")


def _escape_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _escape_html(text: str) -> str:
    return str(escape(text))


def _escape_xml(text: str) -> str:
    return html.escape(text, quote=False)


def _escape_csv(text: str) -> str:
    return text.replace('"', '""')
