"""A hash of the code that a file depends on, found from its imports without running it."""

import ast
import hashlib
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct
from platformdirs import user_cache_path

_PACKAGE = Path(__file__).parents[1]
_SUMMARIZER_VERSION = sys.version.encode() + Path(__file__).read_bytes()
_TEMPLATE_LOADER = "jinja2.PackageLoader"  # its importer reads the adjacent templates/


class _SourceSummary(Struct, frozen=True):
    checksum: str  # of the code, without comments, docstrings and formatting
    imports: frozenset[str] = frozenset()  # dotted names, with * for a computed part


def compute_fingerprint(file: str | Path) -> str:
    """Hash `file` and the package's code that it imports, ignoring comments and docstrings."""
    checksums = sorted(_summarize_file(path).checksum for path in list_dependencies(file))
    return hashlib.sha256("".join(checksums).encode()).hexdigest()[:16]


def list_dependencies(file: str | Path) -> set[Path]:
    """Return `file`, and each file of the package that it loads, directly or not."""
    visited, pending = {Path(file)}, [Path(file)]
    while pending:
        unvisited = _resolve_imports(pending.pop()) - visited
        visited |= unvisited
        pending += unvisited
    return visited


def list_libraries(file: str | Path) -> list[str]:
    """Return the third-party top-level modules that `file` and its dependencies import."""
    imports = (name for path in list_dependencies(file) for name in _summarize_file(path).imports)
    modules = {name.partition(".")[0] for name in imports}
    return sorted(modules - {"danioflow", "*", *sys.stdlib_module_names})


@cache
def get_cache_directory() -> Path:
    """Return the writable directory for what is derived from code: summaries and kernels."""
    directory = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("danioflow"))
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:  # a cluster's nodes may have no writable home
        return Path(tempfile.mkdtemp(prefix="danioflow-"))
    return directory


@cache
def _resolve_imports(path: Path) -> frozenset[Path]:
    """Return the files of the package that `path` loads directly."""
    imports = _summarize_file(path).imports
    files = set(path.parent.glob("templates/*")) if _TEMPLATE_LOADER in imports else set()
    for package, *parts in (name.split(".") for name in imports):
        if package == "danioflow" and parts:
            pattern = "/".join(parts) + ".py"
            files.update(_PACKAGE.glob(pattern) if "*" in pattern else [_PACKAGE / pattern])
    return frozenset(filter(Path.is_file, files))


@cache
def _summarize_file(path: Path) -> _SourceSummary:
    """Summarize `path`, from the cache if possible: parsing the package takes a second."""
    source = path.read_bytes()
    if path.suffix != ".py":
        return _SourceSummary(hashlib.sha256(source).hexdigest())
    key = hashlib.sha256(_SUMMARIZER_VERSION + source).hexdigest()
    entry = get_cache_directory() / "summaries" / key
    with suppress(OSError, msgspec.DecodeError):  # absent, or still being written
        return msgspec.json.decode(entry.read_bytes(), type=_SourceSummary)
    tree = _DocstringRemover().visit(ast.parse(source, path))
    checksum = hashlib.sha256(ast.dump(tree).encode()).hexdigest()
    summary = _SourceSummary(checksum, frozenset(_iter_imports(tree)))
    with suppress(OSError):
        entry.parent.mkdir(exist_ok=True)
        entry.write_bytes(msgspec.json.encode(summary))
    return summary


def _iter_imports(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "import_module":
            parts = getattr(node.args[0], "values", node.args[:1])  # of an f-string
            yield "".join(
                str(part.value) if isinstance(part, ast.Constant) else "*" for part in parts
            )


class _DocstringRemover(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node
