"""Adds to the manual the pages that live elsewhere in the repository, and those that are generated from the code."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jupytext
from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter
from typer.testing import CliRunner

import geoprep
import geoprep_models
from geoprep_cli.app import app

ROOT = Path(__file__).parents[1]
EXECUTED = ROOT / "build" / "notebooks"


def on_files(files: Files, config: Any) -> Files:
    pages: dict[str, str | bytes] = {"commands.md": _commands(), "python.md": _python()}
    for pattern in ("*.md", "models/README.md", "models/cards/*.md"):
        for path in ROOT.glob(pattern):
            name = "index.md" if path == ROOT / "README.md" else path.relative_to(ROOT).as_posix()
            pages[name] = path.read_text("utf-8")
    for path in ROOT.glob("notebooks/*.py"):
        pages |= _tutorial(path)
    for name, content in pages.items():
        files.append(File.generated(config, name, content=content))
    return files


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """Links are written for the repository. In the manual, docs/ is the root, and a notebook is a page."""
    way_out = r"\]\(((?:\.\./)*)docs/" if page.file.generated_by else r"\]\(()\.\./"
    return re.sub(r"(notebooks/\w+)\.py\)", r"\1.md)", re.sub(way_out, r"](\1", markdown))


def _commands() -> str:
    names = [command.callback.__name__ for command in app.registered_commands if command.callback]
    helps = {name: CliRunner().invoke(app, [name, "--help"], prog_name="geoprep").stdout for name in names}
    sections = (f"## `{name}`\n\n```text\n{text}```\n" for name, text in helps.items())
    return "# Commands\n\nEach is also a [Python function](python.md) of the same name.\n\n" + "\n".join(sections)


def _python() -> str:
    def entries(package: Any) -> Iterator[str]:
        yield f"## `{package.__name__}`"
        for value in (getattr(package, name) for name in sorted(package.__all__, key=str.swapcase)):
            yield f"::: {value.__module__}.{value.__name__}"

    note = "Options that a function does not describe are explained under [Commands](commands.md)."
    return "\n\n".join(["# Python", note, *entries(geoprep), *entries(geoprep_models)])


def _tutorial(source: Path) -> dict[str, str | bytes]:
    """With its outputs and pictures, if `make manual` has run it."""
    executed = EXECUTED / f"{source.stem}.ipynb"
    notebook = jupytext.read(executed if executed.exists() else source)
    for cell in (cell for cell in notebook.cells if "outputs" in cell):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    text, resources = MarkdownExporter().from_notebook_node(notebook, {"unique_key": source.stem})
    text = re.sub(r"<style scoped>.*?</style>| border=\"1\" class=\"dataframe\"", "", text, flags=re.DOTALL)
    return {
        f"notebooks/{name}": content for name, content in {f"{source.stem}.md": text, **resources["outputs"]}.items()
    }
