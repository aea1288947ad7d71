"""Times each reader against the library's own parse of the same files.

    python benchmarks/readers.py [NAME ...]

The default is every format. `raw` measures the time and peak memory of 50 million raw ZebraBox
rows, and needs 2 GB of temporary disk. `memory` measures the peak of an import at two sizes.

The baseline ("bare") for text is Arrow, the fastest parser tested, and pandas is also reported.
For other files it is Arrow, calamine, msgspec, NumPy or h5py. It builds no table of animals and
times. Where it is only a memory copy, the "floor" adds the minimal conversion to the same table.
"""

import codecs
import sys
import tempfile
from functools import partial
from pathlib import Path

import exports
import h5py
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from timing import time_call, time_command

from danioflow import read_activity, read_tracks

IMPORT_SCRIPT = """
import sys
from danioflow.io import store
from danioflow.readers.api import import_recording
from danioflow.readers.settings import ImportSettings
from danioflow.core.recording import RecordingSource
out, arena, *paths = sys.argv[1:]
writers = (
    lambda chunks, schema=schema: store.write_chunks(out, chunks, schema)
    for schema in (store.TRACKS_SCHEMA, store.ACTIVITY_SCHEMA)
)
import_recording(RecordingSource(tuple(paths), arena, fps=25), ImportSettings(), *writers)
"""
FPS = 25
BASELINES = ("bare", "pandas", "floor")
HEADER_LINES = {
    "rihel": 2,
    "deeplabcut_csv": 4,
    "ethovision_text": 11,
    "ethovision_statistics_text": 4,
    "zantiks": 2,
}


def get_text_options(writer, path):
    """Return the separator, encoding and header line count of `writer`'s file at `path`."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    encoding = "utf-16" if head.startswith(codecs.BOM_UTF16) else "utf8"
    separator = max("\t;,", key=lambda candidate: head.count(candidate.encode()))
    return separator, encoding, HEADER_LINES.get(exports.get_export_name(writer), 1)


def parse_with_arrow(path, separator, encoding, header_lines):
    return csv.read_csv(
        path,
        csv.ReadOptions(
            use_threads=False,
            skip_rows=header_lines,
            autogenerate_column_names=True,
            encoding=encoding,
        ),
        csv.ParseOptions(delimiter=separator, invalid_row_handler=lambda row: "skip"),
        csv.ConvertOptions(null_values=["", "-", "NA"]),
    )


def parse_with_pandas(path, separator, encoding, header_lines):
    return pd.read_csv(
        path, sep=separator, encoding=encoding, skiprows=header_lines, header=None, na_values="-"
    )


def parse_with_calamine(path):
    book = CalamineWorkbook.from_path(path)
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
    return [sheet.to_python() for sheet in sheets]


def parse_with_h5py(path):
    with h5py.File(path) as file:
        names = []
        file.visit(names.append)
        return [file[name][()] for name in names if isinstance(file[name], h5py.Dataset)]


BINARY_PARSERS = {
    ".xlsx": parse_with_calamine,
    ".parquet": partial(parquet.read_table, use_threads=False),
    ".h5": parse_with_h5py,
    ".hdf5": parse_with_h5py,
    ".slp": parse_with_h5py,
    ".npy": partial(np.load, allow_pickle=True),  # written by this script
    ".npz": lambda path: dict(np.load(path)),
}


def build_unchecked_table(x, y, uncertain=None, heading=None):
    """Build the tracks table from grids by animal and frame, without validation."""
    animals, frames = x.shape
    names = [str(number + 1) for number in range(animals)]
    codes, frame = np.arange(animals, dtype=np.int8).repeat(frames), np.arange(frames)
    columns = {
        "animal": pd.Categorical.from_codes(codes, names, validate=False),
        "frame": np.tile(frame, animals),
        "time_s": np.tile(frame / FPS, animals),
        "x": x.ravel(),
        "y": y.ravel(),
        "uncertain": np.zeros(x.size, bool) if uncertain is None else uncertain.ravel(),
        "heading": np.full(x.size, np.nan) if heading is None else heading.ravel(),
    }
    return pd.DataFrame(columns, copy=False)


def convert_idtrackerai(positions, probabilities):
    return build_unchecked_table(*positions.T, (probabilities[..., 0] < 0.5).T)


def convert_deeplabcut(rows):
    values = rows["values_block_0"].reshape(len(rows), -1, 3, 3)  # animal, body part, coordinate
    x, y, likelihood = values[:, :, 1].T.copy()
    x[likelihood < 0.6] = y[likelihood < 0.6] = np.nan
    snout_x, snout_y, _ = values[:, :, 0].T
    return build_unchecked_table(x, y, heading=np.arctan2(snout_y - y, snout_x - x))


FLOOR_CONVERTERS = {  # each takes the result of the baseline parser
    "idtrackerai_npy": lambda saved: convert_idtrackerai(
        saved.item()["trajectories"], saved.item()["id_probabilities"]
    ),
    "idtrackerai_h5": lambda arrays: convert_idtrackerai(*arrays[::-1]),
    "deeplabcut_h5": lambda arrays: convert_deeplabcut(*arrays),
}


def benchmark_format(writer, directory):
    """Print the table row of `writer`'s format."""
    name = exports.get_export_name(writer)
    divisor = 10 if name.endswith("xlsx") else 1
    if writer in exports.TRACK_WRITERS:
        animal_count = 1 if name == "anymaze" else 8  # its recording is one animal
        xy = exports.simulate_positions(720_000 // animal_count // divisor, animal_count, seed=7)
        paths = writer(directory, xy, FPS)
        read = partial(read_tracks, paths, fps=FPS)
    else:
        bins = 3600 if name.endswith("raw") else 7200 // divisor
        paths = writer(directory, exports.simulate_activity(bins, 96, seed=7), 1)
        read = partial(read_activity, paths, bin_s=1)

    parsers = {"bare": BINARY_PARSERS.get(paths[0].suffix)}
    if name.endswith("json"):
        parsers["bare"] = lambda path: msgspec.json.decode(path.read_bytes())
    if not (load := parsers["bare"]):
        separator, encoding, header_lines = get_text_options(writer, paths[0])
        options = {"separator": separator, "encoding": encoding, "header_lines": header_lines}
        parsers = {
            "bare": partial(parse_with_arrow, **options),
            "pandas": partial(parse_with_pandas, **options),
        }
    elif convert := FLOOR_CONVERTERS.get(name):
        parsers["floor"] = lambda path: convert(load(path))
        pd.testing.assert_frame_equal(parsers["floor"](*paths), read())
    calls = [read, *(lambda parse=parse: list(map(parse, paths)) for parse in parsers.values())]
    # Interleaved, so that varying machine load affects all calls equally.
    rounds = [[time_call(call, 1) for call in calls] for _ in range(7)]
    timing, *baseline_timings = map(min, zip(*rounds, strict=True))
    ratios = dict.fromkeys(BASELINES, "") | {
        key: f"{timing.cpu_s / baseline.cpu_s:.2f}"
        for key, baseline in zip(parsers, baseline_timings, strict=True)
    }
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    print(
        f"| {name} | {megabytes:.0f} | {timing.cpu_s:.3f} | {timing.wall_s:.3f} "
        f"| {baseline_timings[0].cpu_s:.3f} | {' | '.join(ratios.values())} |",
        flush=True,
    )


def time_import(paths, arena):
    output = paths[0].with_name("out")
    return time_command([sys.executable, "-c", IMPORT_SCRIPT, str(output), arena, *map(str, paths)])


def benchmark_memory(rows, directory):
    """Print the peak memory for `rows` rows of activity and tracks, in several formats."""
    bins = np.arange(rows // 96 * 96)
    wells = pa.array(exports.list_well_names(96)).take(bins % 96)
    table = {
        "animal": wells,
        "start_s": bins // 96,
        "activity": exports.simulate_activity(len(bins), 1).ravel(),
    }
    csv.write_csv(pa.table(table), directory / "activity.csv")
    xy = exports.simulate_positions(rows // 8, 8)
    frames = exports.simulate_activity(rows // 96 // 5, 96)
    for name, arena, paths in (
        ("activity", "plate96", [directory / "activity.csv"]),
        ("deeplabcut_h5", "tank", exports.write_deeplabcut_h5(directory, xy, FPS)),
        ("sleap_h5", "tank", exports.write_sleap_h5(directory, xy, FPS)),
        ("slp", "tank", exports.write_slp(directory, xy, FPS)),
        ("wide_xy", "tank", exports.write_wide_xy(directory, xy, FPS)),
        ("framebyframe_raw", "plate96", exports.write_framebyframe_raw(directory, frames, 1)),
    ):
        timing = time_import(paths, arena)
        print(
            f"{name}, {rows:,} rows: {timing.cpu_s:.1f} CPU s, peak {timing.peak_mb:.0f} MB",
            flush=True,
        )


def benchmark_raw_frames(rows, directory):
    """Import files of a million rows, shuffled within each frame as by newer ZebraBoxes."""
    rng, frames = np.random.default_rng(7), 10**6 // 96 + 1
    table = exports.build_raw_rows(rng.poisson(2, (frames, 96)), 25)
    table = table.iloc[np.argsort(table.index // 96 + rng.random(len(table)))]
    paths = [directory / f"run_{number}.xls" for number in range(rows // 10**6)]
    for number, path in enumerate(paths):
        shifted = table.assign(time=table.time + number * frames * 40_000)
        options = csv.WriteOptions(delimiter="\t", quoting_style="none")
        csv.write_csv(pa.Table.from_pandas(shifted, preserve_index=False), path, options)
    timing = time_import(paths, "plate96")
    baseline = time_call(
        lambda: [parse_with_arrow(path, "\t", "utf8", 1).num_rows for path in paths], 1
    )
    print(
        f"{len(paths) * len(table):,} rows: {timing.cpu_s:.1f} CPU s, {timing.wall_s:.1f} s wall, "
        f"peak {timing.peak_mb:.0f} MB; the bare parse takes {baseline.cpu_s:.1f} CPU s"
    )


if __name__ == "__main__":
    names = sys.argv[1:]
    print("| File | MB | CPU s | Wall s | Bare CPU s | To bare | To pandas | To floor |")
    print("|---" * 8 + "|")
    for writer in [*exports.TRACK_WRITERS, *exports.ACTIVITY_WRITERS]:
        if exports.get_export_name(writer) in names or not names:
            with tempfile.TemporaryDirectory() as directory:
                benchmark_format(writer, Path(directory))
    for rows in (10**6, 10**7) if "memory" in names or not names else ():
        with tempfile.TemporaryDirectory() as directory:
            benchmark_memory(rows, Path(directory))
    if "raw" in names or not names:
        with tempfile.TemporaryDirectory() as directory:
            benchmark_raw_frames(50 * 10**6, Path(directory))
