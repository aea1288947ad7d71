import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from danioflow.tables import read_csv

TUTORIAL = Path(__file__).parents[2] / "docs/tutorial-screen.md"


@pytest.mark.slow
def test_the_three_real_scn1lab_experiments_run_as_one_study(shared, write, danioflow):
    text = TUTORIAL.read_text("utf-8")
    for name in set(re.findall(r"`(\w+(?:DATA|genotype)\.txt)`", text)):
        shutil.copyfile(shared / "data/f0knockout" / name, name)
    danioflow("init")
    sheet = pd.read_csv("config/recordings.tsv", sep="\t").set_index("recording")
    for box in ("06", "07"):
        sheet.loc[f"190813_{box}_DATA", "plate_map"] = f"080819_{box}genotype.txt"
    config = re.search(r"```yaml\n(.*?)```", text, re.DOTALL)[1] + "  all: {compare: genotype}\n"
    write({"config/recordings.tsv": sheet.to_csv(sep="\t"), "config/config.yaml": config})
    danioflow("run", "--cores", "1")

    f0 = read_csv("results/endpoints/f0/comparisons.csv").set_index("endpoint")
    assert 0.93 < f0.loc["sleep_dark", "effect_size"] < 1.12
    replicates = read_csv("results/endpoints/f0/replicates.csv").query("endpoint == 'sleep_light'")
    assert replicates["estimate"].tolist() == pytest.approx([-1.05, 4.42, 1.55], abs=0.05)
    assert "opposite directions for sleep in the light" in Path("results/report.html").read_text()
    pairs = read_csv("results/endpoints/all/fingerprint.csv")[["a", "b"]].drop_duplicates()
    assert pairs.to_numpy().tolist() == [["het", "wt"], ["hom", "wt"], ["scn1lab", "scr"]]
