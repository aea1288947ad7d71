"""Replacing attributes of Snakemake's classes, where it offers no hook."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

Method = Callable[..., Any]


def wrap_attribute(
    class_name: str, attribute: str, wrap: Callable[[Any], Any]
) -> Callable[[], None] | None:
    """Replace `attribute` of the class `class_name` ("module:Class") with `wrap` of its value.

    Return a function that undoes this, or None if this version of Snakemake lacks the attribute.
    """
    try:
        owner = resolve_name(class_name)
        original = getattr(owner, attribute)
    except ImportError, AttributeError:
        return None
    setattr(owner, attribute, wrap(original))
    return lambda: setattr(owner, attribute, original)
