"""Mutates small recordings and sheets at random. Each must give a result or an InputError.

    python benchmarks/fuzz_readers.py [--cases 20000] [--seed 1]

Memory is limited to 4 GB. For each crash site, one input file is saved and its path is printed.
"""

import argparse
import os
import random
import re
import resource
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import exports

from danioflow.config.study import load_study
from danioflow.core.errors import InputError
from danioflow.core.recording import RecordingInfo, RecordingSource
from danioflow.io import store
from danioflow.readers.api import import_recording
from danioflow.readers.identify import identify_recording, read_recording_factors
from danioflow.readers.names import FORMATS
from danioflow.readers.settings import ImportSettings
from danioflow.study.events import expand_events, find_dark_periods

TOKENS = [*'",;\t\n\r\0 -é²٣中\ufeff', "nan", "inf", "-inf", "1e308", "1e-320", "-1", "0", "0,5"]
TOKENS += ["1,234", "9" * 20, "9" * 7, "A1", "c1", "Z99", "x", "y", "time", "Total", "101", "(mm)"]
TOKENS += ["1.200", "1:30:00", "9 h", "NA", "empty", "*", "..", "{", "tank", "26x48", "A", "1"]

STUDY = {
    "config/config.yaml": "recordings: r.csv\nanimals: a.tsv\nevents: e.csv\n"
    "response:\n  main: {compare: genotype, where: {dose: [0.5, 1]}, window_s: 30}\n",
    "r.csv": "recording,path,arena,fps,plate_map,part\n"
    "a,a.tsv,plate6,25,grid.csv,\nb,e.csv,2x3,25,list.txt,\nc,r.csv,plate6,,table.csv,1\n",
    "a.tsv": "recording\tanimal\tdose\texclude\trole\na\tA1\t0.5\t\tfocal\nb\tA02\t1\tdead\t\n",
    "e.csv": "time_s;stimulus;every_s;times\n10,5;light_off;60;3\n0:00:40;light_on;1 min;\n",
    "grid.csv": ",1,2,3\nA,wt,hom,empty\nB,wt,,hom\n",
    "list.txt": "Genotype1\t\nwt\thom\n1\t2\n4\t6\n",
    "table.csv": "well,genotype\nc1,wt\nc2,hom\n",
}


def mutate_bytes(data, rng):
    """Replace random bytes of `data`, or random cells or lines if it is text."""
    encoding = "utf-16" if data.startswith(b"\xff\xfe") else "latin-1"
    is_text = encoding == "utf-16" or data.isascii()
    if not is_text or rng.random() < 0.15:
        data = bytearray(data)
        for _ in range(rng.randint(1, 4)):
            data[int(len(data) * rng.random() ** 2)] = rng.randrange(256)
        return bytes(data[: rng.randrange(len(data))] if rng.random() < 0.2 else data)
    text = data.decode(encoding)
    for _ in range(rng.randint(1, 3)):
        tokens = re.split(rng.choice([r"([,;\t\n])", r"(?<=\n)"]), text)
        index = int(len(tokens) * rng.random() ** 2)
        tokens[index : index + rng.choice([0, 1, 1, 1, 2, 9, 10**6])] = rng.choice(
            [[], [rng.choice(TOKENS)], [rng.choice(TOKENS)], [rng.choice(tokens)]]
        )
        text = "".join(tokens)
    return text.encode(encoding.replace("latin-1", "utf-8"))


def load_sheets(paths, rng):
    for entry in load_study().entries.values():
        find_dark_periods(expand_events(entry.recording, RecordingInfo("", (), 600)), 600)


def import_files(paths, rng):
    identify_recording(paths), read_recording_factors(paths)
    source = RecordingSource(
        tuple(map(str, paths)),
        arena=rng.choice(["tank", "tank", "tank", "plate96"]),
        format=rng.choice(FORMATS) if rng.random() < 0.1 else None,
        fps=25,
        bin_s=1,
    )
    info = import_recording(source, ImportSettings(), list, list)
    assert 0 <= info.missing <= 1 and abs(info.duration_s) < float("inf"), info
    store.write_json(paths[0].with_name("info.json"), info)


def main(case_count, seed):
    resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
    warnings.simplefilter("error", RuntimeWarning)
    root, samples = Path(tempfile.mkdtemp(prefix="fuzz-")), []
    for writer in [*exports.TRACK_WRITERS, *exports.ACTIVITY_WRITERS]:
        (directory := root / exports.get_export_name(writer)).mkdir()
        if writer in exports.TRACK_WRITERS:
            paths = writer(directory, exports.simulate_positions(8, 2, gap_fraction=0.2), 25)
        else:
            paths = writer(directory, exports.simulate_activity(5, 6), 1)
        samples.append((import_files, paths, paths[0].read_bytes()))
    os.chdir(root)
    Path("config").mkdir()
    for name, text in STUDY.items():
        Path(name).write_text(text)
        samples.append((load_sheets, [Path(name)], text.encode()))
    load_study()

    outcomes, crash_sites, slowest_s = Counter(), set(), 0.0
    for case in range(case_count):
        rng = random.Random(f"{seed} {case}")
        target, paths, data = samples[case % len(samples)]
        paths[0].write_bytes(mutate_bytes(data, rng))
        start_s = time.process_time()
        try:
            target(paths, rng)
            outcomes["results"] += 1
        except InputError as error:
            has_location = target is load_sheets or str(root) in str(error)
            outcomes["input errors" if has_location else "errors without a file"] += 1
        except Exception as error:
            outcomes["crashes"] += 1
            stack = traceback.extract_tb(error.__traceback__)
            site = [frame for frame in stack if "site-packages" not in frame.filename][-1]
            if (site.filename, site.lineno) not in crash_sites:
                crash_sites.add((site.filename, site.lineno))
                saved_path = shutil.copy(paths[0], root / f"{case}-{paths[0].name}")
                print(f"{saved_path}: {error!r:.150} at {Path(site.filename).name}:{site.lineno}")
        paths[0].write_bytes(data)
        slowest_s = max(slowest_s, time.process_time() - start_s)
    print(dict(outcomes), f"slowest case {slowest_s:.2f} CPU s")
    if not crash_sites:
        shutil.rmtree(root)
    return bool(crash_sites or outcomes["errors without a file"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    sys.exit(main(arguments.cases, arguments.seed))
