"""Conversion of the text in the config or a sheet to a settings class, reporting every error.

No library does this: `msgspec.convert` stops at the first error, and pydantic doubles the time to
load a study, and reports errors without the key as typed, which locates the line.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from msgspec import Struct, inspect

from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.number_parsing import parse_number
from danioflow.io.spreadsheets import normalize_column_name

KeyPath = tuple[str | int, ...]  # the mapping keys and list indices that lead to a value
ErrorCallback = Callable[[KeyPath, str], None]

TRUE_TOKENS = frozenset({"yes", "y", "true", "on", "1"})
FALSE_TOKENS = frozenset({"no", "n", "false", "off", "0"})
_BOUND_PHRASES = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_INVALID: Any = object()  # the result for a value whose error has been reported


class SourceLocations(dict[KeyPath, str]):
    """The file and line of each key path of the config, for error messages."""

    def format_location(self, *key: str | int) -> str:
        """Return "file, line: dotted.path" for `key`, located at its longest recorded prefix."""
        location = next(self[key[:end]] for end in range(len(key), -1, -1) if key[:end] in self)
        path = ".".join(part for part in key if isinstance(part, str))
        return f"{location}: {path}" if path else location


class YamlNull(str):
    """A YAML null with its source text, because `null` can also be a genotype."""


def convert_settings[S: Struct](
    value: object, schema: type[S], on_error: ErrorCallback
) -> S | None:
    """Convert `value`, nested dicts and lists of strings, to an instance of `schema`.

    If it is invalid, call `on_error` with the key path and message of each error, and return None.
    """
    result = _convert_value(value, inspect_struct(schema), (), on_error)
    return None if result is _INVALID else result


@cache
def inspect_struct(schema: type[Struct]) -> inspect.StructType:
    """Return msgspec's description of the fields of `schema`."""
    type_info = inspect.type_info(schema)
    assert isinstance(type_info, inspect.StructType)
    return type_info


def unwrap_type(type_info: inspect.Type) -> inspect.Type:
    """Return `type_info` without its metadata and without `| None`."""
    if isinstance(type_info, inspect.Metadata):
        return unwrap_type(type_info.type)
    if isinstance(type_info, inspect.UnionType):
        return unwrap_type(
            next(part for part in type_info.types if not isinstance(part, inspect.NoneType))
        )
    return type_info


def get_field_description(field: inspect.Field) -> str:
    """Return the description of `field`, followed by its choices if it is a Literal."""
    text = str((getattr(field.type, "extra_json_schema", None) or {}).get("description", ""))
    if isinstance(type_info := unwrap_type(field.type), inspect.LiteralType):
        text += f" One of {', '.join(f'`{choice}`' for choice in type_info.values)}."
    return text


def _convert_value(
    value: object, type_info: inspect.Type, key: KeyPath, on_error: ErrorCallback
) -> Any:
    """Return `value` as `type_info`, or _INVALID after reporting its errors to `on_error`."""
    type_info = unwrap_type(type_info)
    try:
        if isinstance(type_info, inspect.StructType):
            return _convert_struct(_require_mapping(value), type_info, key, on_error)
        if isinstance(type_info, inspect.DictType):
            items = {
                name: _convert_value(item, type_info.value_type, (*key, name), on_error)
                for name, item in _require_mapping(value).items()
            }
            return _INVALID if _INVALID in items.values() else items
        if isinstance(type_info, inspect.VarTupleType | inspect.TupleType):
            values = value if isinstance(value, list) else [value]
            converted = tuple(
                _convert_value(values[index], item_type, (*key, index), on_error)
                for index, item_type in enumerate(_get_item_types(type_info, len(values)))
            )
            return _INVALID if _INVALID in converted else converted
        if not isinstance(value, str):
            raise InputError("give a single value here; put text with : or [ ] in quotes")
        return _convert_scalar(str(value), type_info)
    except InputError as error:
        on_error(key, str(error))
        return _INVALID


def _require_mapping(value: object) -> dict[str, object]:
    """Return `value` as a mapping, which is empty for a YAML null, or raise InputError."""
    if not isinstance(value, dict | YamlNull):
        raise InputError("expected lines of `key: value`, indented under this key")
    return value if isinstance(value, dict) else {}


def _convert_struct(
    mapping: dict[str, object], struct: inspect.StructType, key: KeyPath, on_error: ErrorCallback
) -> Any:
    """Return `mapping` as `struct`, or _INVALID after reporting its errors to `on_error`."""
    fields = {field.encode_name: field for field in struct.fields}
    arguments = {}
    for name, item in mapping.items():
        if not (field := fields.get(normalize_column_name(name))):
            on_error((*key, name), f"unknown key; {format_suggestion(name, fields)}")
            arguments[name] = _INVALID
        elif not isinstance(item, YamlNull) or (item and _is_label(field)):
            arguments[field.name] = _convert_value(item, field.type, (*key, name), on_error)
    for name, field in fields.items():
        if field.required and field.name not in arguments:
            on_error(key, f"fill in '{name}'. {get_field_description(field)}".rstrip("."))
            arguments[name] = _INVALID
    try:
        return _INVALID if _INVALID in arguments.values() else struct.cls(**arguments)
    except ValueError as error:  # a constraint between fields, from the class's __post_init__
        raise InputError(str(error)) from None


def _is_label(field: inspect.Field) -> bool:
    """Whether `field` holds a label, for which `null` is text and not a missing value."""
    return isinstance(field.type, inspect.Metadata) and "label" in (field.type.extra or {})


def _get_item_types(
    type_info: inspect.VarTupleType | inspect.TupleType, length: int
) -> tuple[inspect.Type, ...]:
    """Return the type of each of `length` items. Raise InputError if that length is invalid."""
    if isinstance(type_info, inspect.TupleType):
        if length != len(type_info.item_types):
            raise InputError(f"give {len(type_info.item_types)} values, in [ ] with commas between")
        return type_info.item_types
    if length < (type_info.min_length or 0):
        raise InputError(f"give at least {type_info.min_length} values")
    if length > (type_info.max_length or length):
        raise InputError(f"give at most {type_info.max_length} values")
    return (type_info.item_type,) * length


def _convert_scalar(text: str, type_info: inspect.Type) -> object:
    token = text.casefold()
    if isinstance(type_info, inspect.BoolType):
        if token not in TRUE_TOKENS | FALSE_TOKENS:
            raise InputError(f"'{text}' is neither true nor false")
        return token in TRUE_TOKENS
    if isinstance(type_info, inspect.LiteralType):
        choices = {str(choice).casefold(): choice for choice in type_info.values}
        if token not in choices:
            raise InputError(
                f"'{text}' is not known; {format_suggestion(text, map(str, type_info.values))}"
            )
        return choices[token]
    if isinstance(type_info, inspect.IntType | inspect.FloatType):
        return _convert_number(text, type_info)
    return text


def _convert_number(text: str, type_info: inspect.IntType | inspect.FloatType) -> float:
    """Parse `text`. Raise InputError if it violates the type or bounds of `type_info`."""
    number = parse_number(text)
    for comparison, phrase in _BOUND_PHRASES.items():
        bound = getattr(type_info, comparison)
        if bound is not None and not getattr(operator, comparison)(number, bound):
            raise InputError(f"{text} must be {phrase} {bound:g}")
    if isinstance(type_info, inspect.FloatType):
        return number
    if not number.is_integer():
        raise InputError(f"{text} must be an integer")
    return int(number)
