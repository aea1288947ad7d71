"""The files and parameters that the endpoint rules are given. Planning imports this module."""

from collections.abc import Mapping
from hashlib import sha256
from typing import Any

from msgspec import Struct, json

from danioflow.endpoints.measure_settings import MeasureSettings, Scope
from danioflow.study.analysis_spec import AnalysisSpec, ProvidedEndpoint
from danioflow.study.model import Selection

MEASURES_PATTERN = "results/measures/{scope}/{recording}.parquet"
DEFAULT_SCOPE_NAME = "whole"


class Provider(Struct, frozen=True):
    """The analysis `name` of the config's `section`, with the endpoints that it provides."""

    section: str
    name: str
    endpoints: tuple[ProvidedEndpoint, ...]

    @property
    def path(self) -> str:
        return f"results/{self.section}/{self.name}/endpoints.csv"


class RuleInputs:
    """The sources of each analysis's endpoints.

    `selections` is keyed by section and name, and `specs` by section. `config` is the study's.
    """

    def __init__(
        self,
        selections: Mapping[tuple[str, str], Selection],
        config: Any,
        specs: Mapping[str, AnalysisSpec],
    ) -> None:
        self.selections, self.config = selections, config
        self.providers = [
            Provider(section, name, specs[section].provided_endpoints)
            for section, name in selections
            if specs[section].provides_endpoints
        ]
        scopes = [Scope(), *(self._build_scope(*key) for key in selections)]
        self.scopes = {_hash_scope(scope): scope for scope in scopes}

    def list_measure_paths(self, section: str, name: str) -> list[str]:
        """Return the endpoints of each recording of an analysis, measured within its scope."""
        scope_name = _hash_scope(self._build_scope(section, name))
        return [
            MEASURES_PATTERN.format(scope=scope_name, recording=recording.name)
            for recording in self.selections[section, name].recordings
        ]

    def list_providers(self, section: str, name: str) -> list[Provider]:
        """Return the providers that share recordings, and their time range, with an analysis."""
        return [
            provider
            for provider in self.providers
            if _can_join(
                self.selections[section, name], self.selections[provider.section, provider.name]
            )
        ]

    def list_provider_paths(self, section: str, name: str) -> list[str]:
        """Return the files of `list_providers`."""
        return [provider.path for provider in self.list_providers(section, name)]

    def get_settings(self, section: str, name: str) -> MeasureSettings:
        """Return how an analysis measures its endpoints."""
        return getattr(getattr(self.config, section)[name], "measure", MeasureSettings())

    def _build_scope(self, section: str, name: str) -> Scope:
        return build_scope(self.selections[section, name], self.get_settings(section, name))


def build_scope(selection: Selection, settings: MeasureSettings) -> Scope:
    """Return the part of `selection` that a recording's endpoints depend on, with `settings`."""
    where = {
        key: labels for key, labels in selection.where.items() if key in selection.event_columns
    }
    return Scope(selection.from_s, selection.to_s, where, settings)


def _hash_scope(scope: Scope) -> str:
    """Return the directory name of `scope`, so that analyses with equal scopes share files."""
    return DEFAULT_SCOPE_NAME if scope == Scope() else sha256(json.encode(scope)).hexdigest()[:10]


def _can_join(selection: Selection, provider: Selection) -> bool:
    names = {recording.name for recording in selection.recordings}
    return (
        (selection.from_s, selection.to_s) == (provider.from_s, provider.to_s)
        and not selection.event_columns
        and any(recording.name in names for recording in provider.recordings)
    )
