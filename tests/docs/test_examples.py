"""The commands and Python examples of every page, run in the page's order on generated files."""

import contextlib
import doctest
import inspect
import re
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import typer.main

import geoprep
import geoprep_models
from geoprep.results.run import read_history
from geoprep_cli.app import app, main
from geoprep_models import objectives
from tests.docs.files import write_all

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(sh|python|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("models/cards/*.md"))]
NOT_HERE = ("scaling.md", "new-recipe.md")  # each has its own test


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("examples")):
        write_all()
    return folder


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.splitlines())
    return [words[1:] for words in lines if words[:1] == ["geoprep"]]


def examples(page):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    return [(kind, block) for kind, block in blocks if kind == "python" or commands(block)]


@pytest.mark.parametrize("page", [p for p in PAGES if p.name not in NOT_HERE and examples(p)], ids=lambda p: p.stem)
def test_a_pages_examples_run(page, files, small, no_reports, capsys):
    shutil.copytree(files, ".", dirs_exist_ok=True)
    names = {}
    for kind, block in examples(page):
        for out in re.findall(r'(?:-o |out=")([^\s"]+)', block):  # an example does not expect an earlier one's output
            shutil.rmtree(out, ignore_errors=True)
        if kind == "python":
            exec(block, names)
        for words in commands(block) if kind == "sh" else ():
            capsys.readouterr()
            with pytest.raises(SystemExit) as ended:
                main(words[:-2] if ">" in words else words)
            assert not ended.value.code, (words, ended.value.code)
            if ">" in words:
                Path(words[-1]).write_text(capsys.readouterr().out)
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists()


PUBLIC = [getattr(package, name) for package in (geoprep, geoprep_models) for name in package.__all__]


@pytest.mark.parametrize("function", [f for f in PUBLIC if inspect.isfunction(f)], ids=lambda f: f.__module__)
def test_a_public_function_is_documented_with_an_example_that_runs(function, files, small, no_reports):
    text = inspect.getdoc(function)
    described = re.findall(r"^    (\w+): (?!None)\S", text.partition("Args:")[2].partition("Returns:")[0], re.MULTILINE)
    assert described == list(inspect.signature(function).parameters) and "Returns:" in text
    shutil.copytree(files, ".", dirs_exist_ok=True)
    names = {"geoprep": geoprep, "geoprep_models": geoprep_models, "np": np}
    results = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, names, function.__name__, None, 0))
    assert results.attempted and not results.failed


def test_the_cluster_commands_parse():
    """They name machines that are not here. tests/scaling runs their like."""
    lines = re.findall(r"^(?:.* )?geoprep(?:_cli)? (.* -o .*)$", (ROOT / "docs/scaling.md").read_text("utf-8"), re.M)
    parsed = [shlex.split(line) for line in lines if "`" not in line]
    assert len(parsed) >= 3
    for name, *words in parsed:
        assert typer.main.get_command(app).commands[name].make_context(name, words[:]).params["out"] == words[-1]


def test_the_new_recipe_needs_only_its_own_files(reef_store, monkeypatch, no_reports, request):
    blocks = dict(BLOCK.findall((ROOT / "docs/new-recipe.md").read_text("utf-8")))
    Path("twins.py").write_text(blocks["python"])
    Path("twins.yaml").write_text(blocks["yaml"])
    monkeypatch.setattr(objectives, "__path__", [*objectives.__path__, str(Path.cwd())])
    request.addfinalizer(lambda: sys.modules.pop(f"{objectives.__name__}.twins", None))
    run = geoprep_models.train("twins.yaml", reef_store, set={"steps": 60, "batch_size": 64}, out="run")
    losses = [loss for _, loss in read_history(run)["loss"]]
    assert np.mean(losses[-5:]) < 0.7 * losses[0] and "accuracy" in run.metrics["test"]
