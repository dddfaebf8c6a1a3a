"""A command's options as one typed value.

Each option is declared once, with its type, default and meaning. The public function's signature and docstring, the
list of its inputs, its resume key and its recorded provenance all come from that declaration.
"""

import functools
import inspect
import textwrap
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from itertools import filterfalse
from typing import Any, get_origin

from geoprep.runtime.arguments import PathLike, as_list, display_name
from geoprep.runtime.input_versions import versions
from geoprep.runtime.outputs.inputs import named
from geoprep.runtime.outputs.recovery import recover
from geoprep.runtime.paths import is_url
from geoprep.runtime.staging import Output

type Input[T] = T  # marks an option that names something to read

# These say where and how a job runs. Every other option decides its result.
_CIRCUMSTANCES = ("out", "overwrite", "append", "resume", "dry_run", "workers", "scheduler", "device")


@dataclass(frozen=True, kw_only=True)
class Options:
    @property
    def inputs(self) -> list[Any]:
        """Every file, folder and object that the options name."""
        values = (getattr(self, option.name) for option in fields(self) if get_origin(option.type) is Input)
        return [item for value in values for item in _flattened(value)]

    @property
    def provenance(self) -> dict[str, Any]:
        """The options that decide the result and have a value, as JSON can hold them."""
        values = {option.name: getattr(self, option.name) for option in fields(self)}
        unset = {option.name for option in fields(self) if option.default is False and not values[option.name]}
        return {
            name: _recorded(value)
            for name, value in values.items()
            if name not in _CIRCUMSTANCES and as_list(value) and name not in unset
        }

    def resume_key(self, files: Iterable[Any] = ()) -> list[Any]:
        """What must be unchanged for stopped work to go on. `files` are those found inside the inputs."""
        return [self.provenance, versions([*self.inputs, *files])]


@dataclass(frozen=True, kw_only=True)
class Writes(Options):
    out: PathLike = field(doc="Where to write.")
    overwrite: bool = field(default=False, doc="Replace an existing output.")

    @property
    def output(self) -> Output:
        return Output(self.out, self.overwrite, self.inputs)


@dataclass(frozen=True, kw_only=True)
class MayWrite(Options):
    out: PathLike | None = field(default=None, doc="Where to write. Without it, the result is only returned.")
    overwrite: bool = field(default=False, doc="Replace an existing output.")

    @property
    def output(self) -> Output | None:
        return None if self.out is None else Output(self.out, self.overwrite, self.inputs)


@dataclass(frozen=True, kw_only=True)
class Resumable(Writes):
    resume: bool = field(default=False, doc="Go on from where a stopped job got to.")

    @property
    def output(self) -> Output:
        return Output(self.out, self.overwrite, self.inputs, self.resume)


@dataclass(frozen=True, kw_only=True)
class Threaded(Options):
    workers: int | None = field(default=None, doc="How many threads to use. By default one for each core.")


@dataclass(frozen=True, kw_only=True)
class Scalable(Threaded):
    scheduler: Any = field(default=None, doc="A Dask cluster to compute on, or its address.")
    dry_run: bool = field(default=False, doc="Write nothing, and return the `Size` of the result.")


@dataclass(frozen=True, kw_only=True)
class Seeded(Options):
    seed: int = field(default=0, doc="Fixes everything random.")


def command[**P, O: Options, R](options_type: Callable[P, O]) -> Callable[[Callable[[O], R]], Callable[P, R]]:
    """Make a function of one options value into a public function that takes each option as an argument."""

    def publish(run: Callable[[O], R]) -> Callable[P, R]:
        @functools.wraps(run, assigned=("__module__", "__name__", "__qualname__"))
        def public(*args: P.args, **kwargs: P.kwargs) -> R:
            options = options_type(*args, **kwargs)
            for path in filterfalse(is_url, named(options.inputs)):
                recover(path)
            return run(options)

        vars(public)["__signature__"] = signature = _signature(options_type, run)
        public.__doc__ = _docstring(options_type, run, signature)
        return public

    return publish


def _signature(options_type: Any, run: Callable[..., Any]) -> inspect.Signature:
    """Positional options come first, then the command's own, then those that it shares."""
    own, declared = get_annotations(options_type), inspect.signature(options_type).parameters
    ordered = sorted(declared.values(), key=lambda parameter: (parameter.kind, parameter.name not in own))
    returned = get_annotations(run, format=Format.FORWARDREF)["return"]
    return inspect.Signature(ordered, return_annotation=returned)


def _docstring(options_type: Any, run: Callable[..., Any], signature: inspect.Signature) -> str:
    meanings = {option.name: option.doc for option in fields(options_type)}
    entries = [
        textwrap.fill(f"{name}: {meanings[name]}", 116, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name in signature.parameters
    ]
    return (inspect.getdoc(run) or "").replace("Returns:", "\n".join(["Args:", *entries, "", "Returns:"]), 1)


def _flattened(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        return [item for part in value.values() for item in as_list(part)]
    return as_list(value)


def _recorded(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _recorded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_recorded(item) for item in value]
    if getattr(value, "shape", None) == ():  # a NumPy number
        return value.item()
    if value is None or isinstance(value, int | float):
        return value
    return str(value) if hasattr(value, "to_wkt") and not hasattr(value, "geometry") else display_name(value)
