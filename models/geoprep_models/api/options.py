"""The options of every command that uses a finished run."""

from dataclasses import dataclass, field

from geoprep.runtime.options import Options

RUN_DOC = "A run, or its folder."


@dataclass(frozen=True, kw_only=True)
class UsesRun(Options):
    device: str | None = field(
        default=None, doc="cpu, cuda, cuda:N, mps or auto. By default auto, unless the run was trained with device=cpu."
    )
