"""Writers of each program's export format, for tests and benchmarks.

A track writer takes a directory, positions by frame, animal and axis, and the frame rate. An
activity writer takes a directory, values by bin and well, and the bin width in seconds. Both
return the paths of their files.
"""

import json
import pickle
from itertools import pairwise

import h5py
import numpy as np
import pandas as pd
import xlsxwriter


def simulate_positions(frame_count, animal_count, seed=0, gap_fraction=0.02):
    """Return random walks by frame, animal and axis, with NaN in `gap_fraction` of the frames."""
    rng = np.random.default_rng(seed)
    xy = np.round(np.abs(300 + rng.normal(0, 2, (frame_count, animal_count, 2)).cumsum(0)), 3)
    xy[2:-1][rng.random((frame_count, animal_count))[2:-1] < gap_fraction] = np.nan
    return xy


def simulate_activity(bin_count, well_count, seed=0):
    """Return zero-inflated exponential activity by bin and well."""
    rng = np.random.default_rng(seed)
    return np.round(
        rng.exponential(3, (bin_count, well_count)) * (rng.random((bin_count, well_count)) < 0.6), 1
    )


def list_well_names(count):
    return [f"{'ABCDEFGH'[index // 12]}{index % 12 + 1:02}" for index in range(count)]


def _to_long_table(xy):
    frame_count, animal_count, _ = xy.shape
    frame, animal = np.divmod(np.arange(frame_count * animal_count), animal_count)
    x, y = xy.reshape(-1, 2).T
    return pd.DataFrame({"animal": animal + 1, "frame": frame, "x": x, "y": y})


def _write_csv(path, table, **options):
    table.to_csv(path, **{"index": False, **options})
    return [path]


def write_xlsx(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return [path]


def write_tracks(directory, xy, fps):
    return _write_csv(directory / "tracks.csv", _to_long_table(xy))


def write_tracks_parquet(directory, xy, fps):
    _to_long_table(xy).to_parquet(directory / "tracks.parquet")
    return [directory / "tracks.parquet"]


def write_tracktor(directory, xy, fps):
    rows = _to_long_table(xy).rename(columns={"x": "pos_x", "y": "pos_y", "animal": "id"})
    rows = rows.astype({"frame": float})[["frame", "pos_x", "pos_y", "id"]]
    return _write_csv(directory / "video_tracked.csv", rows, index=True)


def write_toxtrac(directory, xy, fps):
    rows = _to_long_table(xy).dropna().sort_values(["animal", "frame"]).assign(arena=0, label=1)
    rows = rows[["frame", "arena", "animal", "x", "y", "label"]]
    return _write_csv(
        directory / "Tracking_0.txt", rows, sep="\t", header=False, lineterminator="\r\n"
    )


def write_toxtrac_realspace(directory, xy, fps):
    rows = _to_long_table(xy).dropna().assign(arena=1, label=1, time=lambda rows: rows.frame / fps)
    rows = rows[["time", "arena", "animal", "x", "y", "label"]]
    rows.columns = ["Time (sec)", "Arena", "Track", "Pos. X (mm)", "Pos. Y (mm)", "Label"]
    return _write_csv(directory / "Tracking_RealSpace_1.txt", rows, sep="\t")


def write_fasttrack(directory, xy, fps):
    rows, columns = _to_long_table(xy).dropna(), {}
    for point, shift in (("Head", 4), ("Tail", -8), ("Body", 0)):
        columns |= {f"x{point}": rows.x + shift, f"y{point}": rows.y, f"t{point}": 1.57}
    table = pd.DataFrame(columns | {"imageNumber": rows.frame, "id": rows.animal})
    return _write_csv(directory / "tracking.txt", table.round(3), sep="\t")


def write_idtracker(directory, xy, fps):
    columns = {}
    for number, (x, y) in enumerate(xy.transpose(1, 2, 0), 1):
        columns |= {f"X{number}": x, f"Y{number}": y, f"ProbId{number}": 0.99}
    return _write_csv(directory / "trajectories.txt", pd.DataFrame(columns), sep="\t", na_rep="NaN")


def write_idtrackerai_csv(directory, xy, fps):
    names = [f"{axis}{number + 1}" for number in range(xy.shape[1]) for axis in "xy"]
    table = pd.DataFrame(xy.reshape(len(xy), -1), columns=names)
    table.insert(0, "seconds", np.round(np.arange(len(xy)) / fps, 3))
    return _write_csv(directory / "trajectories.csv", table, na_rep="nan")


def write_idtrackerai_npy(directory, xy, fps):
    saved = {"trajectories": xy, "frames_per_second": np.float64(fps), "setup_points": {}}
    np.save(directory / "with_gaps.npy", saved | {"id_probabilities": np.ones((*xy.shape[:2], 1))})
    return [directory / "with_gaps.npy"]


def write_idtrackerai_h5(directory, xy, fps):
    with h5py.File(directory / "trajectories.h5", "w") as file:
        file["trajectories"], file["id_probabilities"] = xy, np.ones((*xy.shape[:2], 1))
        file.attrs["frames_per_second"] = fps
    return [directory / "trajectories.h5"]


def _iter_trex_arrays(xy, fps):
    frame = np.arange(len(xy), dtype=float)
    for number, (x, y) in enumerate(np.where(np.isnan(xy), np.inf, xy).transpose(1, 2, 0), 1):
        points = {"X": x + 4, "Y": y, "X#wcentroid": x, "Y#wcentroid": y}
        yield number, points, {"frame": frame, "time": frame / fps, "missing": 1.0 * np.isinf(x)}


def write_trex_npz(directory, xy, fps):
    for number, points, time_columns in _iter_trex_arrays(xy, fps):
        metadata = {"id": [number], "frame_rate": [fps], "cm_per_pixel": [1.0]}
        np.savez(directory / f"video_id{number}.npz", **points, **time_columns, **metadata)
    return [directory / f"video_id{number + 1}.npz" for number in range(xy.shape[1])]


def write_trex_csv(directory, xy, fps):
    paths = []
    for number, points, time_columns in _iter_trex_arrays(xy, fps):
        table = pd.DataFrame({f"{key} (cm)": axis for key, axis in points.items()} | time_columns)
        paths += _write_csv(directory / f"video_fish{number}.csv", table.round(3))
    return paths


def _build_pose_table(xy):
    columns = {}
    for number, (x, y) in enumerate(xy.transpose(1, 2, 0), 1):
        likelihood = np.where(np.isnan(x), 0.01, 0.99)
        for part, shift in (("snout", 4), ("centre", 0), ("tail", -8)):
            values = np.nan_to_num(x + shift).round(3), np.nan_to_num(y), likelihood
            for coord, column in zip(("x", "y", "likelihood"), values, strict=True):
                columns["DLC_resnet50", str(number), part, coord] = column
    table = pd.DataFrame(columns)
    table.columns.names = ["scorer", "individuals", "bodyparts", "coords"]
    return table


def write_deeplabcut_csv(directory, xy, fps):
    return _write_csv(directory / "videoDLC.csv", _build_pose_table(xy), index=True)


def write_deeplabcut_h5(directory, xy, fps):
    table = _build_pose_table(xy)
    rows = np.empty(len(table), [("index", "i8"), ("values_block_0", "f8", (table.shape[1],))])
    rows["index"], rows["values_block_0"] = table.index, table
    with h5py.File(directory / "videoDLC.h5", "w") as file:
        stored = file.create_dataset("df_with_missing/table", data=rows)
        stored.attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(list(table.columns), 0))
    return [directory / "videoDLC.h5"]


def write_sleap_h5(directory, xy, fps):
    with h5py.File(directory / "video.analysis.h5", "w") as file:
        nodes = np.stack([xy + 4, xy]).transpose(2, 3, 0, 1)
        file.create_dataset("tracks", data=nodes, compression="gzip")
        file["point_scores"] = np.full((xy.shape[1], 2, len(xy)), 0.8)
        file["node_names"] = [b"head", b"centroid"]
        file["track_names"] = [str(number + 1).encode() for number in range(xy.shape[1])]
    return [directory / "video.analysis.h5"]


def write_sleap_csv(directory, xy, fps):
    rows = _to_long_table(xy).dropna()
    columns = {"track": rows.animal, "frame_idx": rows.frame, "instance.score": 0.9}
    for node, shift in (("head", 4), ("centroid", 0)):
        columns |= {f"{node}.x": rows.x + shift, f"{node}.y": rows.y, f"{node}.score": 0.8}
    return _write_csv(directory / "video.analysis.csv", pd.DataFrame(columns).round(3))


def build_slp_tables(xy):
    """Return SLEAP's tables for predictions of the nodes head and centroid."""
    rows = _to_long_table(xy).dropna()
    frame_idx, first_rows = np.unique(rows.frame, return_index=True)
    count, points = len(rows), np.stack([rows[["x", "y"]] + np.array([4, 0]), rows[["x", "y"]]], 1)
    x, y = points.reshape(-1, 2).T
    return {
        "frames": {
            "video": np.zeros(len(frame_idx), "u4"),
            "frame_idx": frame_idx.astype("u8"),
            "instance_id_start": first_rows.astype("u8"),
            "instance_id_end": np.append(first_rows[1:], count).astype("u8"),
        },
        "instances": {
            "instance_type": np.ones(count, "u1"),
            "skeleton": np.zeros(count, "u4"),
            "track": rows.animal.to_numpy("i4") - 1,
            "from_predicted": np.full(count, -1),
            "point_id_start": 2 * np.arange(count, dtype="u8"),
        },
        "pred_points": {"x": x, "y": y, "visible": np.isfinite(x), "score": np.full(len(x), 0.8)},
    }


def write_slp_file(path, tables, track_count, format_id=1.2, videos=("video.mp4",)):
    """Write `tables` as compound datasets, or from format 3 as groups of columns."""
    with h5py.File(path, "w") as file:
        for name, columns in tables.items():
            if format_id >= 3:
                file.create_group(name).update(columns)
            else:
                file[name] = np.rec.fromarrays(list(columns.values()), names=list(columns))
        metadata = {
            "skeletons": [{"nodes": [{"id": 1}, {"id": 0}]}],
            "nodes": [{"name": "centroid"}, {"name": "head"}],
        }
        if format_id >= 3:
            file["skeletons_json"], metadata = np.bytes_('[{"nodes":["head","centroid"]}]'), {}
        attributes = {"format_id": format_id, "json": np.bytes_(json.dumps(metadata))}
        file.create_group("metadata").attrs.update(attributes)
        file["tracks_json"] = np.array([f'[0,"{n + 1}"]' for n in range(track_count)], "S")
        file["videos_json"] = np.array(
            [json.dumps({"backend": {"filename": v}}) for v in videos], "S"
        )
    return [path]


def write_slp(directory, xy, fps):
    return write_slp_file(directory / "predictions.slp", build_slp_tables(xy), xy.shape[1])


def _to_wide_table(xy, template, first_number=1):
    """Return a column for each animal and axis, named by `template`."""
    names = [
        template.format(n=first_number + index, x=axis, X=axis.upper())
        for index in range(xy.shape[1])
        for axis in "xy"
    ]
    return pd.DataFrame(xy.reshape(len(xy), -1), columns=names)


def format_clock_times(time_s, decimals=3):
    minutes, seconds = np.divmod(np.round(time_s, decimals), 60)
    width = 2 + bool(decimals) + decimals
    return [
        f"{minute // 60:.0f}:{minute % 60:02.0f}:{second:0{width}.{decimals}f}"
        for minute, second in zip(minutes, seconds, strict=True)
    ]


def write_wide_xy(directory, xy, fps):
    table = _to_wide_table(xy, "{x}_{n}").rename_axis("frame")
    return _write_csv(directory / "wide.csv", table, index=True)


def write_animalta(directory, xy, fps):
    table = _to_wide_table(xy, "{X}_Arena{n}_Ind0", 0)
    table.insert(0, "Time", np.round(table.index / fps, 2))
    path = directory / "video_Coordinates.csv"
    return _write_csv(path, table.rename_axis("Frame"), index=True, sep=";", na_rep="NA")


def write_animalta_long(directory, xy, fps):
    rows = _to_long_table(xy).dropna()
    columns = {"Frame": rows.frame, "Time": np.round(rows.frame / fps, 2), "Arena": 0}
    table = pd.DataFrame(columns | {"Ind": rows.animal - 1, "X": rows.x, "Y": rows.y})
    return _write_csv(directory / "video_Coordinates.csv", table, sep=";")


def write_anymaze(directory, xy, fps):
    paths, times = [], format_clock_times(np.arange(len(xy)) / fps)
    for number, (x, y) in enumerate(xy.transpose(1, 2, 0), 1):
        table = pd.DataFrame({"Time": times, "Centre position X": x, "Centre position Y": y})
        paths += _write_csv(directory / f"Test {number}.csv", table, lineterminator="\r\n")
    return paths


def write_bonsai(directory, xy, fps):
    columns = {}
    for number, (x, y) in enumerate(xy.transpose(1, 2, 0), 1):
        members = {"Centroid.X": x, "Centroid.Y": y, "Orientation": 0.213, "Area": 432.5}
        columns |= {f"Value.Item{number}.{name}": values for name, values in members.items()}
    times = pd.Timestamp("2026-01-05 23:59:59") + pd.to_timedelta(np.arange(len(xy)) / fps, "s")
    table = pd.DataFrame(columns | {"Timestamp": times.strftime("%Y-%m-%dT%H:%M:%S.%f0+01:00")})
    return _write_csv(directory / "bonsai.csv", table, na_rep="NaN")


def _build_stytra_log(xy, fps):
    columns = {}
    for number, (x, y) in enumerate(xy.transpose(1, 2, 0)):
        members = {"x": x, "vx": 0.125, "y": y, "vy": 0.25, "theta": 3.142, "vtheta": 0.001}
        members |= {f"theta_{segment:02}": 0.012 for segment in range(3)}
        columns |= {f"f{number}_{name}": values for name, values in members.items()}
    return pd.DataFrame(columns | {"biggest_area": 400.0, "t": np.arange(len(xy)) / fps})


def write_stytra_csv(directory, xy, fps):
    path = directory / "120000_behavior_log.csv"
    return _write_csv(path, _build_stytra_log(xy, fps).round(6), index=True, sep=";")


def write_stytra_h5(directory, xy, fps):
    log = _build_stytra_log(xy, fps)
    with h5py.File(directory / "120000_behavior_log.hdf5", "w") as file:
        file["data/block0_items"], file["data/block0_values"] = np.array(log.columns, "S"), log
    return [directory / "120000_behavior_log.hdf5"]


def write_zebrazoom_json(directory, xy, fps):
    """Write a well for each animal, with a bout for each run of frames. It faces +x."""
    wells = []
    for x, y in xy.transpose(1, 2, 0):
        frames = np.flatnonzero(np.isfinite(x))
        bouts = [
            {
                "BoutStart": int(run[0]),
                "BoutEnd": int(run[-1]),
                "HeadX": x[run].tolist(),
                "HeadY": y[run].tolist(),
                "Heading": [0.0] * len(run),
                "TailX_VideoReferential": np.round(x[run, None] - [0, 4, 8], 3).tolist(),
                "TailY_VideoReferential": (y[run, None] - [0, 0, 0]).tolist(),
            }
            for run in np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
        ]
        wells.append([bouts])
    results = {"wellPoissMouv": wells, "firstFrame": 0, "lastFrame": len(xy) - 1, "videoFPS": fps}
    (directory / "configUsed.json").write_text('{"boutEdgesWhereZeros": 1}')  # so gaps are no rest
    (path := directory / "results_video.txt").write_text(json.dumps(results))
    return [path]


def write_zebrazoom_h5(directory, xy, fps):
    with h5py.File(directory / "video.h5", "w") as file:
        file.attrs.update({"firstFrame": 0, "videoFPS": fps})
        for well, (x, y) in enumerate(np.nan_to_num(xy).transpose(1, 2, 0)):
            group = file.create_group(f"dataForWell{well}/dataForAnimal0/dataPerFrame")
            group["HeadPos"], group["Heading"] = np.rec.fromarrays([x, y], names="X,Y"), 0 * x
            for name, points in (("TailPosX", [x - 4, x - 8]), ("TailPosY", [y, y])):
                group[name] = np.rec.fromarrays(points, names="Pos1,Pos2")
    return [directory / "video.h5"]


def write_zantiks_xy(directory, xy, fps):
    table = _to_wide_table(xy, "{X}_A{n}")
    table.insert(0, "RUNTIME", np.round(table.index / fps, 3))
    return _write_csv(directory / "assay-xy_position.csv", table)


ENGLISH_VOCABULARY = (
    "Number of header lines:|Experiment|Trial name|Trial ID|Arena name|Arena ID|Subject name|"
    "Subject ID|Trial time|Recording time|X center|Y center|Area|s|mm"
)


def build_ethovision_rows(
    xy, fps, arena, trial="Trial     1", subject="Subject 1", vocabulary=ENGLISH_VOCABULARY
):
    count, *keys, s, mm = vocabulary.split("|")
    values = ["Light test", trial, "0", arena, "0", subject, "0"]
    metadata = [list(pair) for pair in zip(keys[:7], values, strict=True)]
    head = [[count, str(len(metadata) + 4)], *metadata, [" "], keys[7:], [s, s, mm, mm, f"{mm}²"]]
    times = np.round(np.arange(len(xy)) / fps, 3).tolist()
    cells = [["-", "-", "-"] if x != x else [x, y, 1.5] for x, y in xy.tolist()]
    return head + [[time, time, *rest] for time, rest in zip(times, cells, strict=True)]


def write_ethovision_file(path, rows):
    quoted = ([f'"{cell}"' if isinstance(cell, str) else str(cell) for cell in row] for row in rows)
    path.write_bytes("".join(";".join(row) + ";\r\n" for row in quoted).encode("utf-16"))
    return path


def write_ethovision_text(directory, xy, fps):
    return [
        write_ethovision_file(
            directory / f"Track-Light test-Trial 1-{number}-Subject 1.txt",
            build_ethovision_rows(positions, fps, str(number)),
        )
        for number, positions in enumerate(xy.swapaxes(0, 1), 1)
    ]


def write_ethovision_xlsx(directory, xy, fps):
    sheets = {
        f"Track-{number}-Subject 1": build_ethovision_rows(positions, fps, str(number))
        for number, positions in enumerate(xy.swapaxes(0, 1), 1)
    }
    return write_xlsx(directory / "Raw data-Trial 1.xlsx", sheets)


def _flatten_bins(values, bin_s):
    bin_count, well_count = values.shape
    index, well = np.divmod(np.arange(bin_count * well_count), well_count)
    return well, index * float(bin_s), values.ravel()


def write_activity(directory, values, bin_s):
    well, start_s, value = _flatten_bins(values, bin_s)
    animal = np.take(list_well_names(values.shape[1]), well)
    table = pd.DataFrame({"animal": animal, "start_s": start_s, "activity": value})
    return _write_csv(directory / "activity.csv", table)


def write_matrix(directory, values, bin_s):
    table = pd.DataFrame(values, columns=list_well_names(values.shape[1]))
    table.insert(0, "time_s", np.arange(len(values)) * bin_s)
    return _write_csv(directory / "matrix.csv", table)


def write_headerless(directory, values, bin_s):
    return _write_csv(directory / "pixels.csv", pd.DataFrame(values), header=False)


def write_rihel(directory, values, bin_s):
    start = np.arange(len(values)) * float(bin_s)
    columns = {("TIME(SECONDS)", "start"): start, ("", "end"): start + bin_s}
    columns |= {(f"FISH{well + 1}", "middur"): column for well, column in enumerate(values.T)}
    table = pd.DataFrame(columns | {("CLOCK", ""): (start / 3600).round(3)})
    return _write_csv(directory / "run_DATA.txt", table, sep="\t", lineterminator="\r\n")


def build_zebrabox_table(values, bin_s):
    well, start, value = _flatten_bins(values, bin_s)
    burst = np.round(value / 4, 1)
    return pd.DataFrame(
        {
            "location": np.take([f"c{index + 1}" for index in range(values.shape[1])], well),
            "animal": np.take([f"1-{name}" for name in list_well_names(values.shape[1])], well),
            "an": 0,
            "datatype": "quant",
            "start": start,
            "end": start + bin_s,
            "endreason": "End of period",
            "fredur": np.round(bin_s - value, 1),
            "middur": np.round(value - burst, 1),
            "burdur": burst,
            "stdate": "11/02/2020",
            "sttime": "17:35:48",
        }
    )


def write_zebrabox_text(directory, values, bin_s):
    return _write_csv(
        directory / "run.XLS", build_zebrabox_table(values, bin_s), sep="\t", lineterminator="\r\n"
    )


def write_zebrabox_xlsx(directory, values, bin_s):
    table = (
        build_zebrabox_table(values, bin_s).drop(columns="fredur").assign(smldist=0.0, unit="mm")
    )
    table = table.rename(columns={"middur": "inadist", "burdur": "lardist"})
    return write_xlsx(directory / "run.xlsx", {"run": [list(table), *table.to_numpy().tolist()]})


def build_raw_rows(pixels, fps, units_per_s=10**6):
    """Return ZebraBox raw rows for the counts of changed `pixels` by frame and well."""
    well, frame, value = _flatten_bins(pixels, 1)
    time = frame * units_per_s / fps
    return pd.DataFrame(
        {
            "abstime": (frame * 1e6 / fps).astype(int),
            "time": time.round().astype(int) if units_per_s > 1 else time.round(6),
            "type": 101,
            "location": np.take([f"C{index + 1:03}" for index in range(pixels.shape[1])], well),
            "data1": value,
        }
    )


def _spread_over_frames(values, bin_s):
    """Return 5 frames per second, with all activity of a bin in its second frame."""
    pixels = np.zeros((len(values), round(5 * bin_s), values.shape[1]))
    pixels[:, 1] = values
    return pixels.reshape(-1, values.shape[1])


def write_zebrabox_raw(directory, values, bin_s):
    rows = build_raw_rows(_spread_over_frames(values, bin_s), 5)
    return _write_csv(directory / "run_1.xls", rows, sep="\t")


def write_zantiks(directory, values, bin_s):
    """Write distances between Info lines, with a logging delay of 0.4% after each bin."""
    numbers = np.arange(1, len(values) + 1)
    table = pd.DataFrame(values, columns=[f"A{n + 1}_TOTAL_DISTANCE" for n in range(len(values.T))])
    table.insert(0, "TIME", np.round(50.4 + numbers * bin_s * 1.004, 3))
    table.insert(1, "TIME_BIN", numbers)
    log_line = '{},"Info","2026-01-05 10:00:00","Service \'assay\' : Execution {}"\n'
    (path := directory / "assay-20260105T100000.csv").write_text(
        log_line.format("0.000", "start")
        + table.to_csv(index=False)
        + log_line.format(table.TIME.iloc[-1], "end")
    )
    return [path]


def _write_framebyframe(path, values, time_s):
    table = pd.DataFrame(values, columns=[f"f{well + 1}" for well in range(values.shape[1])])
    times = pd.Timestamp("2026-01-05 14:00") + pd.to_timedelta(np.floor(time_s), "s")
    clock = pd.DataFrame({"fullts": times, "zhrs": 5 + time_s / 3600, "exsecs": time_s})
    return _write_csv(path, pd.concat([clock.round({"zhrs": 6, "exsecs": 6}), table], axis=1))


def write_framebyframe(directory, values, bin_s):
    end_s = np.arange(1, len(values) + 1) * bin_s - 0.0005
    return _write_framebyframe(directory / "260105_14_middur.csv", values, end_s)


def write_framebyframe_raw(directory, values, bin_s):
    pixels = _spread_over_frames(values, bin_s)
    return _write_framebyframe(directory / "260105_14_RAWs.csv", pixels, np.arange(len(pixels)) / 5)


def _build_statistics_rows(values, bin_s):
    ends = format_clock_times(np.arange(1, len(values) + 1) * bin_s, 0)
    intervals = list(map("-".join, pairwise(["Start", *ends])))
    names = [
        ["Distance moved", "Velocity"],
        ["center-point"] * 2,
        ["Total", "Mean"],
        ["mm", "mm/s"],
    ]
    return [["", "", "", "", *cells] for cells in names] + [
        ["Result 1", "Trial     1", well, interval, distance, round(distance / bin_s, 4)]
        for well, distances in zip(list_well_names(values.shape[1]), values.T.tolist(), strict=True)
        for interval, distance in zip(intervals, distances, strict=True)
    ]


def write_ethovision_statistics_text(directory, values, bin_s):
    rows = _build_statistics_rows(values, bin_s)
    return [write_ethovision_file(directory / "Statistics-Light test.txt", rows)]


def write_ethovision_statistics_xlsx(directory, values, bin_s):
    rows = _build_statistics_rows(values, bin_s)
    return write_xlsx(directory / "Statistics-Light test.xlsx", {"Analysis": rows})


def get_export_name(writer):
    """Return the name of `writer`'s export in test IDs and benchmark tables."""
    return writer.__name__.removeprefix("write_")


# The expected format of each writer's files.
TRACK_WRITERS = {
    write_tracks: "tracks",
    write_tracks_parquet: "tracks",
    write_tracktor: "tracktor",
    write_toxtrac: "toxtrac",
    write_toxtrac_realspace: "toxtrac",
    write_fasttrack: "fasttrack",
    write_idtracker: "idtracker",
    write_idtrackerai_csv: "idtrackerai",
    write_idtrackerai_npy: "idtrackerai",
    write_idtrackerai_h5: "idtrackerai",
    write_trex_npz: "trex",
    write_trex_csv: "trex",
    write_deeplabcut_csv: "deeplabcut",
    write_deeplabcut_h5: "deeplabcut",
    write_sleap_h5: "sleap",
    write_sleap_csv: "sleap",
    write_ethovision_text: "ethovision",
    write_ethovision_xlsx: "ethovision",
    write_slp: "slp",
    write_wide_xy: "wide_xy",
    write_animalta: "animalta",
    write_animalta_long: "animalta",
    write_anymaze: "anymaze",
    write_bonsai: "bonsai",
    write_stytra_csv: "stytra",
    write_stytra_h5: "stytra",
    write_zebrazoom_json: "zebrazoom",
    write_zebrazoom_h5: "zebrazoom",
    write_zantiks_xy: "zantiks",
}
ACTIVITY_WRITERS = {
    write_activity: "activity",
    write_matrix: "matrix",
    write_headerless: "matrix",
    write_rihel: "rihel",
    write_zebrabox_text: "zebrabox",
    write_zebrabox_xlsx: "zebrabox",
    write_zebrabox_raw: "zebrabox_raw",
    write_zantiks: "zantiks",
    write_framebyframe: "framebyframe",
    write_framebyframe_raw: "framebyframe",
    write_ethovision_statistics_text: "ethovision_statistics",
    write_ethovision_statistics_xlsx: "ethovision_statistics",
}
