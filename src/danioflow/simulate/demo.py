"""The demo's recordings. The sheet's column `simulation` names the demo_*.py module of each."""

from importlib import import_module
from pathlib import Path

from danioflow.core.errors import InputError, format_suggestion
from danioflow.core.recording import RecordingSource
from danioflow.study.model import Recording


def simulate_recording(recording: Recording, source: RecordingSource, seed: int) -> None:
    """Write the simulated `recording` to the path in `source`, reproducibly for `seed`."""
    names = sorted(
        path.stem.removeprefix("demo_") for path in Path(__file__).parent.glob("demo_*.py")
    )
    if (name := recording.factors.get("simulation", "")) not in names:
        raise InputError(
            f"{recording.name}: unknown simulation '{name}'; {format_suggestion(name, names)}"
        )
    import_module(f"danioflow.simulate.demo_{name}").write_recording(recording, source, seed)
