"""The references of commands and of Python, read from the imported code, since signatures are made on import."""

import dataclasses
import functools
import inspect
import re
import textwrap
from annotationlib import Format, ForwardRef, call_evaluate_function
from collections.abc import Iterator
from types import ModuleType, NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin, is_typeddict

from typer.main import get_command
from typer.testing import CliRunner

import geoprep
import geoprep_models
from geoprep.runtime.options import Input
from geoprep_cli.app import app

_LINE = 88
_SECTION = re.compile(r"^(Args|Attributes|Returns|Raises|Examples):\n", re.MULTILINE)
_CONTAINER_METHODS = ("__len__", "__getitem__", "__contains__")


def commands() -> str:
    parts = ["# Commands", "Each is also a [Python function](python.md) of the same name."]
    for name in get_command(app).commands:
        shown = CliRunner().invoke(app, [name, "--help"], prog_name="geoprep", catch_exceptions=False)
        parts += [f"## `{name}`", f"```text\n{shown.stdout}```"]
    return "\n\n".join(parts)


def python() -> str:
    page = _PythonPage()
    parts = ["# Python", *page.package(geoprep), *page.package(geoprep_models), "## Types"]
    return "\n\n".join([*parts, "\n".join(page.alias_lines())])


class _PythonPage:
    def __init__(self) -> None:
        self._aliases: set[TypeAliasType] = set()

    def package(self, package: ModuleType) -> Iterator[str]:
        """Its functions, and then its classes."""
        yield f"## `{package.__name__}`"
        for name in sorted(package.__all__, key=str.swapcase):
            value, anchor = getattr(package, name), f"{package.__name__}.{name}"
            yield f"### `{name}` {{#{anchor}}}"
            if is_typeddict(value):
                yield _code(f"class {anchor}(TypedDict)")
            elif inspect.isclass(value) and issubclass(value, Exception):
                yield _code(f"class {anchor}({', '.join(base.__name__ for base in value.__bases__)})")
            else:
                yield _code(self._signature(anchor, value))
            yield from _described(value)
            if inspect.isclass(value):
                yield "\n".join(self._members(value))

    def alias_lines(self) -> Iterator[str]:
        """The meaning of each alias that the signatures have used."""
        for alias in sorted(self._aliases, key=str):
            yield f"- `{alias}` is `{call_evaluate_function(alias.evaluate_value, Format.STRING)}`."

    def _members(self, owner: type) -> Iterator[str]:
        for name, kind in _attributes(owner).items():
            yield f"- `{name}: {self._type(kind)}`" if kind else f"- `{name}`"
        for name, member in vars(owner).items():
            if name.startswith("_") and name not in _CONTAINER_METHODS:
                continue
            if isinstance(member, property | functools.cached_property):
                getter = member.fget if isinstance(member, property) else member.func
                head = f"{name}: {self._type(_signature_of(getter).return_annotation)}"
            elif inspect.isroutine(member):
                head = self._signature(name, getattr(owner, name), width=None)
            else:
                continue
            yield f"- `{head}` {' '.join((member.__doc__ or '').split())}"

    def _signature(self, name: str, function: Any, width: int | None = _LINE) -> str:
        signature = _signature_of(function)
        parameters = [
            parameter.replace(annotation=self._verbatim(parameter.annotation), default=_default(parameter.default))
            for parameter in signature.parameters.values()
            if parameter.name != "self"
        ]
        returned = signature.empty if inspect.isclass(function) else self._verbatim(signature.return_annotation)
        shown = inspect.Signature(parameters, return_annotation=returned)
        return name + shown.format(max_width=width and width - len(name), quote_annotation_strings=False)

    def _verbatim(self, annotation: Any) -> Any:
        return annotation if annotation is inspect.Parameter.empty else self._type(annotation)

    def _type(self, annotation: Any) -> str:
        """As source code would spell it, with no module names."""
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Input:
            return self._type(arguments[0])
        if origin is Union:
            return " | ".join(map(self._type, arguments))
        if origin is Literal:
            return " | ".join(map(repr, arguments))
        if origin:
            return self._type(origin) + self._type(list(arguments))
        match annotation:
            case list():
                return f"[{', '.join(map(self._type, annotation))}]"
            case ForwardRef():
                return re.sub(r"(\w+\.)+", "", annotation.evaluate(format=Format.STRING))
            case TypeAliasType():
                self._aliases.add(annotation)
                return annotation.__name__
        if annotation in (None, NoneType):
            return "None"
        return "..." if annotation is Ellipsis else getattr(annotation, "__name__", str(annotation))


class _Source(str):
    """Text that a signature shows without quotes."""

    __repr__ = str.__str__


def _default(value: Any) -> Any:
    if inspect.isroutine(value):
        return _Source(value.__name__ if value.__name__.isidentifier() else "...")
    return value


def _signature_of(function: Any) -> inspect.Signature:
    """Some types are imported for checking only."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def _attributes(owner: type) -> dict[str, Any]:
    """The public attributes of an instance, each with its type if that is declared."""
    if dataclasses.is_dataclass(owner):
        found = {field.name: field.type for field in dataclasses.fields(owner)}
    elif is_typeddict(owner):
        found = dict(owner.__annotations__)
    else:
        found = dict.fromkeys(owner.__static_attributes__)
    return {name: kind for name, kind in found.items() if not name.startswith("_")}


def _described(value: Any) -> Iterator[str]:
    """A docstring in Google's style, as Markdown."""
    introduction, *sections = _SECTION.split(inspect.getdoc(value) or "")
    yield introduction
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Examples":
            yield _code(body, "pycon")
        elif title == "Returns":
            yield f"**Returns:** {body}"
        else:
            entries = (" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?=\S)", body))
            yield "\n".join(f"- `{name}`: {meaning}" for name, _, meaning in entries)


def _code(text: str, language: str = "python") -> str:
    return f"```{language}\n{text}\n```"
