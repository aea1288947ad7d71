"""The config's model, and reading it with every label as it was typed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import yaml
from msgspec import Meta, defstruct, field

from danioflow.config.registry import ANALYSES
from danioflow.core.errors import InputError
from danioflow.core.settings import Settings
from danioflow.io.spreadsheets import normalize_column_name, read_text
from danioflow.motion.settings import ActivitySettings
from danioflow.readers.settings import ImportSettings
from danioflow.stats.settings import DEFAULT_SEED, AnalysisSettings
from danioflow.study.conversion import KeyPath, SourceLocations, YamlNull, convert_settings
from danioflow.tracking.settings import TrackingSettings

CONFIG_PATH = "config/config.yaml"
_MAX_VALUES = 1_000_000  # YAML aliases can expand a few lines to billions of values


class Stages(Settings, frozen=True):
    """How a recording becomes tracks and activity."""

    tracking: Annotated[TrackingSettings, Meta(description="How video is tracked.")] = field(
        default_factory=TrackingSettings
    )
    importing: Annotated[ImportSettings, Meta(description="How exports are read.")] = field(
        default_factory=ImportSettings, name="import"
    )
    activity: Annotated[ActivitySettings, Meta(description="How tracks become activity.")] = field(
        default_factory=ActivitySettings
    )

    def extract_stages(self) -> Stages:
        """Return these settings without the rest of a config."""
        return Stages(self.tracking, self.importing, self.activity)


class _BaseConfig(Stages, frozen=True, kw_only=True):
    """The keys of the config besides the sections of analyses, which the registry adds."""

    recordings: Annotated[str, Meta(description="The sheet with a row for each recording.")]
    animals: Annotated[
        str | None, Meta(description="The sheet of animals: their groups and exclusions.")
    ] = None
    events: Annotated[
        str | None,
        Meta(description="The sheet of stimuli. Without it, the light changes seen in recordings."),
    ] = None
    corrections: Annotated[str | None, Meta(description="The sheet of corrections to tracks.")] = (
        None
    )
    title: Annotated[str, Meta(description="The report's heading.")] = "danioflow report"
    seed: Annotated[int, Meta(ge=0, description="The seed of every random number generator.")] = (
        DEFAULT_SEED
    )
    simulated: Annotated[
        bool,
        Meta(description="Simulates the recordings under resources/simulated, as the demo does."),
    ] = False
    plate_map_column: Annotated[
        str, Meta(description="The column that the labels of a plate map go into.")
    ] = "genotype"
    empty_labels: Annotated[
        tuple[str, ...], Meta(description="The labels of unused wells on a plate map.")
    ] = ("empty",)
    per_recording: Annotated[
        dict[str, Stages],
        Meta(description="For named recordings, changes to `tracking`, `import` and `activity`."),
    ] = {}

    def iter_analyses(self) -> Iterator[tuple[str, str, AnalysisSettings]]:
        """Yield the section, name and settings of each analysis."""
        for section in ANALYSES:
            for name, settings in getattr(self, section).items():
                yield section, name, settings

    def list_factor_columns(self) -> set[str]:
        """Return the normalized names of the sheet columns that any analysis names."""
        return {
            normalize_column_name(name)
            for *_, settings in self.iter_analyses()
            for name in (*settings.factors, *settings.where)
        }


if TYPE_CHECKING:
    Config = _BaseConfig
else:
    Config = defstruct(
        "Config",
        [
            (name, Annotated[dict[str, spec.settings_type], Meta(description=spec.description)], {})
            for name, spec in ANALYSES.items()
        ],
        bases=(_BaseConfig,),
        namespace={"__doc__": "A danioflow study."},
        module=__name__,
        kw_only=True,
    )


def load_config(
    files: Sequence[str | Path], overrides: Mapping[str, Any] | None = None
) -> tuple[Config, SourceLocations]:
    """Return the validated config, and the location of each of its keys.

    Later `files` extend earlier ones, and `overrides` (Snakemake's --config) extend them all.
    """
    key_locations = SourceLocations({(): str(files[0]) if files else "the config"})
    raw_config: Any = {}
    for file in files:
        raw_config = _merge_mappings(
            raw_config, _parse_yaml(read_text(file), str(file), key_locations)
        )
    if overrides:
        raw_config = _merge_mappings(
            raw_config, _parse_yaml(yaml.safe_dump(dict(overrides)), "--config", key_locations)
        )

    problems: list[str] = []

    def report_error(key: KeyPath, problem: str) -> None:
        problems.append(f"{key_locations.format_location(*key)}: {problem}")

    config = convert_settings(raw_config, Config, report_error)
    for section in ANALYSES:
        if config and isinstance(raw_config.get(section), YamlNull):
            report_error((section,), "no analysis is named; indent `main:` under it, or remove it")
    if config and config.per_recording:
        common = {
            key: raw_config[key] for key in ("tracking", "import", "activity") if key in raw_config
        }
        merged = {
            name: _merge_mappings(common, overrides_of_recording)
            for name, overrides_of_recording in raw_config["per_recording"].items()
        }
        config = convert_settings(raw_config | {"per_recording": merged}, Config, report_error)
    if config is None or problems:
        raise InputError(*problems)
    return config, key_locations


def _parse_yaml(text: str, file: str, key_locations: SourceLocations) -> object:
    """Parse `text` to nested dicts and lists of strings, and fill in `key_locations`.

    YAML's own types would turn the label `off` into false.
    """
    value_count = 0

    def convert_node(node: yaml.Node, key: KeyPath) -> object:
        nonlocal value_count
        if (value_count := value_count + 1) > _MAX_VALUES or len(key) > 20:
            raise InputError(f"{file}: the config is nested too deeply, or is too long")
        if isinstance(node, yaml.SequenceNode):
            return [convert_node(item, (*key, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return YamlNull(node.value) if node.tag.endswith(":null") else node.value
        inherited: dict[str, object] = {}
        mapping: dict[str, object] = {}
        for name_node, item in node.value:
            name, location = str(name_node.value), f"{file}, line {name_node.start_mark.line + 1}"
            if name in mapping:
                raise InputError(f"{location}: '{name}' is given twice; keep one")
            if name == "<<" and isinstance(base := convert_node(item, (*key, name)), dict):
                inherited = base
                continue
            key_locations[(*key, name)] = location
            mapping[name] = convert_node(item, (*key, name))
        return inherited | mapping

    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{file}{f', line {mark.line + 1}' if mark else ''}: not valid YAML "
            f"({getattr(error, 'problem', 'unreadable')}); indent with spaces, and put labels "
            "such as '-/-' or '*' in quotes"
        ) from None
    return convert_node(root, ()) if root else {}


def _merge_mappings(base: object, change: object) -> object:
    """Merge `change` into `base` recursively. A null leaves a mapping in `base` unchanged."""
    if not isinstance(base, dict) or not isinstance(change, dict):
        return base if isinstance(base, dict) and isinstance(change, YamlNull) else change
    return base | {key: _merge_mappings(base.get(key), value) for key, value in change.items()}
