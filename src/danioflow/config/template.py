"""The text of a first config, written from the settings classes."""

import textwrap
from collections.abc import Collection, Iterator, Mapping

import yaml
from msgspec import Struct
from msgspec import inspect as type_info

from danioflow.config.model import Config
from danioflow.config.reference import format_default
from danioflow.config.registry import ANALYSES
from danioflow.stats.settings import AnalysisSettings
from danioflow.study.conversion import get_field_description, inspect_struct, unwrap_type

_HEADER = """\
## Lines with ## explain. Remove one # from the start of any other line to put it to use.
## README.md, beside this file, describes every key and column.
"""
_EXAMPLES = {
    "compare": "genotype",
    "reference": "wt",
    "order": "[wt, het, hom]",
    "second_factor": "treatment",
    "covariates": "[length_mm]",
    "where": "{plate: [plate1, plate2]}",
}


def format_config(
    specified: Mapping[str, object], analyses: Mapping[str, Mapping[str, object]]
) -> str:
    """Return a config in which the `specified` keys and the `analyses`, by section, are in use.

    The other sections and keys are commented examples.
    """
    fields = {field.encode_name: field for field in inspect_struct(Config).fields}
    lines = [_HEADER]
    for key, value in specified.items():
        lines += [*_format_description(fields[key]), _format_entry(key, value)]
    # The keys common to all analyses are documented only in the first.
    documented: set[str] = set()
    for section in sorted(ANALYSES, key=lambda section: section not in analyses):
        settings_type = ANALYSES[section].settings_type
        body = _format_settings(settings_type, analyses.get(section, {}), documented)
        block = [f"{section}:", "  main:", *(f"    {line}" for line in body)]
        lines += ["", *_format_description(fields[section])]
        lines += block if section in analyses else [f"# {line}" for line in block]
        documented = {field.encode_name for field in inspect_struct(AnalysisSettings).fields} - {
            "compare"
        }
    return "\n".join(lines) + "\n"


def _format_settings(
    schema: type[Struct], specified: Mapping[str, object], documented: Collection[str]
) -> Iterator[str]:
    """Yield the `specified` keys of `schema`, and as comments the others not yet `documented`."""
    for field in inspect_struct(schema).fields:
        key = field.encode_name
        if key in specified:
            yield from (*_format_description(field), _format_entry(key, specified[key]))
        elif key not in documented and not isinstance(
            unwrap_type(field.type), type_info.StructType
        ):
            example = format_default(field) or _EXAMPLES.get(key, "")
            yield from (*_format_description(field), f"# {key}: {example}".rstrip())


def _format_description(field: type_info.Field) -> list[str]:
    return [f"## {line}" for line in textwrap.wrap(get_field_description(field), 90)]


def _format_entry(key: str, value: object) -> str:
    flow = yaml.safe_dump({key: value}, default_flow_style=True, allow_unicode=True, width=10**6)
    return flow.strip()[1:-1]
