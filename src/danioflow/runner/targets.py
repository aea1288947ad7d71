"""Rejection of a target that can write nothing for this study."""

import sys
from typing import Any

from danioflow.config.model import CONFIG_PATH
from danioflow.config.registry import ANALYSES

_REASONS = {
    name: f"the config has no section `{name}`; add one to {CONFIG_PATH}" for name in ANALYSES
} | {"overlays": "it needs a video, and no recording of the study has one"}


def guard_empty_targets(rules: Any) -> None:
    """Make each target among Snakemake's `rules` that has no input exit with the reason.

    The exit is an input function, so it runs only if that target is requested.
    """
    for name, reason in _REASONS.items():
        if not (proxy := getattr(rules, name)).input:
            message = f"The target `{name}` has nothing to write: {reason}"
            proxy.rule.set_input(lambda _, message=message: sys.exit(message))
