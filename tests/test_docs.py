"""The manual's links lead somewhere, and its code, configs and commands work."""

import inspect
import re
import runpy
import shlex
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import typer
from snakemake.cli import parse_args

import danioflow as package
from danioflow.cli.commands import app
from danioflow.config.model import load_config
from danioflow.core.plates import STANDARD_PLATES
from danioflow.io import store
from danioflow.readers import registry
from danioflow.response.simulate import draw_activity

ROOT = Path(__file__).parents[1]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", ROOT / "config/README.md", *sorted(ROOT.glob("docs/*.md"))]
}
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RULES = "\n".join(
    path.read_text("utf-8")
    for path in [ROOT / "workflow/Snakefile", *ROOT.glob("workflow/rules/*.smk")]
)


def find_blocks(page, *languages):
    return [code for language, code in FENCED.findall(PAGES[page]) if language in languages]


def list_block_params(language, excluded=()):
    return [
        pytest.param(code, id=f"{page}-{number}")
        for page in PAGES
        for number, code in enumerate(find_blocks(page, language), 1)
        if page not in excluded
    ]


def find_commands(program):
    """The words after each quoted call of a program, in a block or within a sentence."""
    lines = []
    for page, text in PAGES.items():
        lines += "".join(find_blocks(page, "sh", "bat")).splitlines()
        lines += re.findall(r"`([^`]+)`", FENCED.sub("", text))
    calls = (re.fullmatch(rf"(?:\S*[/\\])?{program}\s(.+)", line, re.DOTALL) for line in lines)
    matches = sorted({tuple(shlex.split(call[1], comments=True)) for call in calls if call})
    assert matches
    return [pytest.param(list(words), id=" ".join(words)) for words in matches]


def list_anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", path.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", FENCED.sub("", PAGES[page])):
        file, _, anchor = link.partition("#")
        path = (ROOT / page).parent / file if file else ROOT / page
        if not path.exists() or (anchor and anchor not in list_anchors(path)):
            broken.append(link)
    assert not broken


def test_the_readme_leads_to_every_page():
    assert [page for page in PAGES if f"]({page}" not in PAGES["README.md"]] == ["README.md"]


# The block in running.md is a Snakefile, which workflow/test_install.py runs.
@pytest.mark.parametrize("code", list_block_params("python", excluded=["docs/running.md"]))
def test_python_runs_and_prints_what_its_comments_say(code, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print\(.*\)  # (.*)", code)


@pytest.mark.parametrize("name", sorted({*package.__all__, "snakefile"}))
def test_each_export_has_a_section_with_its_signature(name):
    section = PAGES["docs/python.md"].split(f"\n## {name}\n")[1].partition("\n## ")[0]
    assert "```python" in section
    if inspect.isfunction(function := getattr(package, name)):
        written = {}
        exec(f"def {re.search(rf'`({name}[(].*)`', section)[1]}: ...", written)
        documented = inspect.signature(written[name]).parameters.values()
        for documented_parameter, actual_parameter in zip(
            documented, inspect.signature(function).parameters.values(), strict=True
        ):
            assert (documented_parameter.name, documented_parameter.kind) == (
                actual_parameter.name,
                actual_parameter.kind,
            )
            assert documented_parameter.default in (actual_parameter.default, ...)


def test_the_example_reader_reads_its_format(write, monkeypatch):
    write({"mine.py": find_blocks("docs/formats.md", "python")[-1]})
    write({"a.csv": "image,fish,cx,cy\n0,f1,1,2\n1,f1,3,4\n"})
    monkeypatch.setattr(
        registry, "import_format_module", lambda _: SimpleNamespace(**runpy.run_path("mine.py"))
    )
    tracks = package.read_tracks("a.csv", fps=10)
    assert tracks[["time_s", "x", "y"]].to_numpy().tolist() == [[0, 1, 2], [0.1, 3, 4]]


@pytest.mark.parametrize(
    ("heading", "schema"), [("Tracks", "TRACKS_SCHEMA"), ("Activity", "ACTIVITY_SCHEMA")]
)
def test_the_columns_described_are_those_stored(heading, schema):
    section = PAGES["docs/results.md"].split(f"\n## {heading}\n")[1].partition("\n## ")[0]
    first_cells = "".join(re.findall(r"^\|[^|]+", section, re.MULTILINE))
    assert re.findall(r"`(\w+)`", first_cells) == getattr(store, schema).names


@pytest.mark.parametrize("code", list_block_params("yaml"))
def test_yaml_is_a_valid_config(code, write):
    write({"least.yaml": "recordings: recordings.tsv", "block.yaml": code})
    assert load_config(["least.yaml", "block.yaml"]) != load_config(["least.yaml"])


def is_target(word):
    """A rule, or a file that the pattern of some rule's output matches."""
    if not word.startswith("results/"):
        return re.search(rf"^rule {word}:", RULES, re.MULTILINE)
    patterns = re.findall(r'"(results/[^"]+)"', RULES)
    globs = (re.sub(r"\{.*?\}", "*", pattern) for pattern in patterns)
    outputs = ROOT / "src/danioflow" / Path(word).parts[1] / "outputs.py"
    figures = re.findall(
        r'FigureSpec\(\s*"(\w+)"', outputs.read_text("utf-8") if outputs.exists() else ""
    )
    endings = ["", *(f"/{name}.pdf" for name in figures)]
    return any(Path(word).match(glob + ending) for glob in globs for ending in endings)


@pytest.mark.parametrize("words", find_commands("danioflow"))
def test_commands_have_real_options_and_targets(words):
    group = typer.main.get_command(app)
    if words[0].startswith("-"):
        assert words[0] in ["--help", *(name for each in group.params for name in each.opts)]
        return
    command = group.commands[words[0]]
    if words[1:]:  # a sentence may name a command without its arguments
        rest = command.make_context(words[0], words[1:]).args
        # Slurm's executor is an extra, which need not be installed.
        _, options = parse_args(["-s", package.snakefile(), *rest, "--executor", "local"])
        assert all(map(is_target, options.targets))


def test_an_unknown_target_would_be_noticed():
    assert not any(map(is_target, ["track_all", "results/response/main/nothing.pdf"]))


@pytest.mark.parametrize("words", find_commands("make"))
def test_make_has_the_targets(words):
    heads = re.findall(r"^([\w %./-]+):(?!=)", (ROOT / "Makefile").read_text(), re.MULTILINE)
    targets = " ".join(heads).split()
    if ".peers/%" in targets:
        targets += [f".peers/{spec.stem}" for spec in ROOT.glob("benchmarks/envs/*.yaml")]
    assert {word for word in words if "=" not in word} <= set(targets)


@pytest.mark.parametrize("words", find_commands("python"))
def test_scripts_exist_and_know_their_arguments(words):
    if words[0] == "-m":
        assert words[1] in ("pip", "venv")
        return
    source = (ROOT / words[0]).read_text("utf-8")
    for word in words[1:]:
        assert word in source or word == "--help" or not re.fullmatch(r"[a-z_-]+", word)


def test_the_readmes_first_study_leads_from_an_export_to_an_archive(write, danioflow):
    wells = STANDARD_PLATES["plate24"].wells
    log_odds = np.full((24, 60), -1.0)
    log_odds[1::2, 20:] = 2  # only the mutants, in the even columns, respond to the dark
    drawn = pd.DataFrame(draw_activity(log_odds, np.random.default_rng(1)).T, columns=wells)
    table = drawn.rename_axis("start_s").reset_index().melt("start_s", None, "animal", "activity")
    grid = ",1,2,3,4,5,6" + "".join(f"\n{row}" + ",wt,mutant" * 3 for row in "ABCD")
    write({"plate1.csv": table.to_csv(index=False), "map1.csv": grid})

    study = PAGES["README.md"].split("## Your first study")[1].partition("\n## ")[0]
    fenced = dict(FENCED.findall(study))
    lines = [*fenced["sh"].splitlines(), *re.findall(r"`(danioflow archive .*?)`", study)]
    init, check, run, archive = (shlex.split(line, comments=True)[1:] for line in lines)

    danioflow(*init)
    sheet = pd.read_csv("config/recordings.tsv", sep="\t").assign(arena="plate24")
    write({"config/recordings.tsv": sheet.to_csv(sep="\t", index=False)})
    write({"config/events.tsv": "time_s|stimulus\n20|light_off"})
    write({"config/config.yaml": fenced["yaml"]})
    assert "No problems" in danioflow(*check)
    assert "The report is" in danioflow(*run, "--cores", "1")
    contrasts = pd.read_csv("results/response/lights_off/contrasts.csv")
    level = contrasts.set_index(["method", "term"]).loc["default", "level"]
    assert (level["a"], level["b"]) == ("mutant", "wt")
    assert level["estimate"] == pytest.approx(3, abs=0.5)
    danioflow(*archive)
    with zipfile.ZipFile(archive[-1]) as packed:
        assert {"report.html", "plate1.csv"} <= {Path(name).name for name in packed.namelist()}
