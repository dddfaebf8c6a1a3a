"""The entry point: the list of commands, and how failures are shown."""

import errno
import gc
import importlib
import logging
import os
import re
import sys
from typing import Annotated

import typer

import geoprep
from geoprep.runtime.errors import GeoprepError, redacted

_COMMANDS = (
    *("demo", "info", "align", "terrain", "calibrate", "defisheye", "patches", "tiles", "images", "split"),
    *("export", "report", "zoo", "train", "evaluate", "embed", "predict", "suggest", "sample", "assess", "plan"),
)
_EXTRAS = {
    "models": "torch lightning timm sklearn safetensors pydantic yaml threadpoolctl transformers onnx "
    "onnxruntime onnxscript",
    "cloud": "upath s3fs gcsfs aiohttp",
    "cluster": "distributed cloudpickle",
}
_SEVERAL_NUMBERS = ("--size", "--scale", "--res")
_SEVERAL_COLUMNS = ("--value", "--cover", "--label")

app = typer.Typer(
    help="From survey rasters and photos to a trained model and a map you can trust.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for _name in _COMMANDS:
    app.command()(getattr(importlib.import_module(f"geoprep_cli.commands.{_name}"), _name))


def _print_version(asked: bool) -> None:
    if asked:
        print(geoprep.__version__)
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


def _repeated(arguments: list[str]) -> list[str]:
    """Read `--size 16 32` as `--size 16 --size 32`, and `--set a=1 b=2` and `--cover kelp sand` likewise."""
    expanded: list[str] = []
    for word in arguments:
        option = expanded[-2] if len(expanded) > 1 else ""
        if (
            (option in _SEVERAL_NUMBERS and word.replace(".", "", 1).isdigit())
            or (option == "--set" and "=" in word and word[0] != "-")
            or (option in _SEVERAL_COLUMNS and expanded[0] in ("patches", "assess") and _is_column(word))
        ):
            expanded.append(option)
        expanded.append(word)
    return expanded


def _is_column(word: str) -> bool:
    """And not the next option, or a raster that comes after the options."""
    return not (word.startswith("-") or re.search(r"://|\.(tiff?|vrt|nc|bag|asc)(:|$)", word) or os.path.exists(word))  # noqa: PTH110


def program() -> None:
    """`main` in a process of its own."""
    gc.set_threshold(200_000)  # searching the libraries' objects for garbage, also at exit, takes a third of a second
    try:
        main()
    finally:
        if "triton" not in sys.modules:  # training loads it, and it lists every object that is not collected at exit
            gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    log = logging.getLogger("geoprep")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(_repeated(sys.argv[1:] if arguments is None else arguments), prog_name="geoprep")
    except GeoprepError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        remedy = " Free some space, or write to another disk." if error.errno == errno.ENOSPC else ""
        sys.exit(
            redacted(f"Error: {error.strerror or error}{f': {error.filename}' if error.filename else ''}.{remedy}")
        )
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        extra = next((name for name, packages in _EXTRAS.items() if package in packages.split()), None)
        if extra is None:
            raise
        sys.exit(f'Error: this needs {package}. Install geoprep[{extra}]; in a clone: pip install ".[{extra}]"')
