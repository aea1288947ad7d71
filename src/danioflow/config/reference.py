"""The reference and the JSON schemas of the config and sheets, written from their classes.

`python -m danioflow.config.reference`, in the checkout, brings the files up to date.
"""

from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec import inspect as type_info

from danioflow.config.model import Config
from danioflow.config.registry import ANALYSES
from danioflow.motion.corrections.row import Correction
from danioflow.stats.settings import AnalysisSettings
from danioflow.study.conversion import get_field_description, inspect_struct, unwrap_type
from danioflow.study.sheet_schemas import AnimalRow, EventRow, RecordingRow

SHEETS: dict[str, type[Struct]] = {
    "recordings": RecordingRow,
    "animals": AnimalRow,
    "events": EventRow,
    "corrections": Correction,
}
_MARKER = "<!-- Written by `make reference` from here on. -->"


def format_default(field: type_info.Field) -> str:
    """Return the default of `field` as it would be typed, or an empty string if it has none."""
    value = field.default
    if value is msgspec.NODEFAULT or value in (None, ()) or isinstance(value, Struct):
        return ""
    if isinstance(value, tuple):
        return f"[{', '.join(map(str, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)


def format_reference() -> str:
    """Return the Markdown reference of every sheet column and config key."""
    common = {field.encode_name for field in inspect_struct(AnalysisSettings).fields}
    parts = [
        f"## The {name} sheet\n\n{_format_table(row, 'Column')}" for name, row in SHEETS.items()
    ]
    parts += [
        f"## config.yaml\n\n{_format_table(Config, 'Key')}",
        f"### In every analysis\n\n{_format_table(AnalysisSettings, 'Key')}",
    ]
    for path, schema in _iter_nested_settings(Config, ""):
        skipped = common if issubclass(schema, AnalysisSettings) else set()
        parts.append(f"### `{path}`\n\n{_format_table(schema, 'Key', skipped)}")
    return "\n".join(parts)


def generate_files(root: Path) -> dict[Path, str]:
    """Return the content of the reference and the schemas, by their path under `root`."""
    manual = root / "config/README.md"
    introduction = manual.read_text("utf-8").partition(_MARKER)[0]
    files = {manual: f"{introduction}{_MARKER}\n\n{format_reference()}"}
    schemas: dict[str, type[Struct]] = {"config": Config, **SHEETS}
    for name, model in schemas.items():
        schema = msgspec.json.schema(model)
        if name in SHEETS and name != "corrections":
            schema["$defs"][model.__name__]["additionalProperties"] = {"description": "A factor."}
        text = msgspec.json.format(msgspec.json.encode(schema)).decode()
        files[root / f"workflow/schemas/{name}.schema.json"] = text + "\n"
    return files


def _iter_nested_settings(schema: type[Struct], prefix: str) -> Iterator[tuple[str, type[Struct]]]:
    """Yield the dotted key path, after `prefix`, and the class of each struct in `schema`."""
    for field in inspect_struct(schema).fields:
        field_type, path = unwrap_type(field.type), prefix + field.encode_name
        if isinstance(field_type, type_info.DictType) and path != "per_recording":
            field_type, path = unwrap_type(field_type.value_type), f"{path}.NAME"
        if isinstance(field_type, type_info.StructType):
            yield path, field_type.cls
            yield from _iter_nested_settings(field_type.cls, f"{path}.")


def _format_table(schema: type[Struct], heading: str, skipped: Collection[str] = ()) -> str:
    """Return a Markdown table of the fields of `schema` except `skipped`, required ones first."""
    fields = [field for field in inspect_struct(schema).fields if field.encode_name not in skipped]
    rows = [
        f"| `{field.encode_name}` | {'required' if field.required else format_default(field)} "
        f"| {get_field_description(field)} |"
        for field in sorted(fields, key=lambda field: (not field.required, field.name in ANALYSES))
    ]
    return "\n".join([f"| {heading} | Default | Meaning |", "|---|---|---|", *rows]) + "\n"


if __name__ == "__main__":
    for file, content in generate_files(Path()).items():
        file.write_text(content, "utf-8")
