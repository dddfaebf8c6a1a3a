"""The manual's pages: those in docs/, those elsewhere in the repository, the tutorials and the references."""

import re
from pathlib import Path

import jupytext
from nbconvert import MarkdownExporter

from docs.builder import reference

ROOT = Path(__file__).parents[2]


def gathered(executed: Path) -> dict[str, bytes]:
    """Every page and picture, by its path in the manual. `executed` holds any tutorials that have been run."""
    pages = {"commands.md": reference.commands().encode(), "python.md": reference.python().encode()}
    pages |= {path.name: path.read_bytes() for path in ROOT.glob("docs/*.png")}
    for path in ROOT.glob("docs/*.md"):
        pages[path.name] = _relinked(path.read_text("utf-8").replace("](../", "]("))
    for pattern in ("*.md", "models/README.md", "models/cards/*.md"):
        for path in ROOT.glob(pattern):
            name = "index.md" if path == ROOT / "README.md" else path.relative_to(ROOT).as_posix()
            pages[name] = _relinked(path.read_text("utf-8"))
    for path in ROOT.glob("notebooks/*.py"):
        notebook = executed / f"{path.stem}.ipynb"
        pages |= tutorial(notebook if notebook.exists() else path)
    return pages


def tutorial(path: Path) -> dict[str, bytes]:
    """A script's page; or an executed notebook's, with its outputs and pictures."""
    notebook = jupytext.read(path)
    for cell in (cell for cell in notebook.cells if "outputs" in cell):
        cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
    text, resources = MarkdownExporter().from_notebook_node(notebook, {"unique_key": path.stem})
    text = re.sub(r"<style scoped>.*?</style>| border=\"1\" class=\"dataframe\"", "", text, flags=re.DOTALL)
    files = {f"{path.stem}.md": _relinked(text), **resources["outputs"]}
    return {f"notebooks/{name}": content for name, content in files.items()}


def _relinked(markdown: str) -> bytes:
    """Links are written for the repository. In the manual, docs/ is the root, and a notebook is a page."""
    markdown = re.sub(r"\]\(((?:\.\./)*)docs/", r"](\1", markdown)
    return re.sub(r"(notebooks/\w+)\.py\)", r"\1.md)", markdown).encode()
