"""The tasks, by the names that runs record."""

from typing import Any

from geoprep_models.networks.models import ModelSpec
from geoprep_models.tasks.base import Task
from geoprep_models.tasks.classes import Classes
from geoprep_models.tasks.masks import Masks
from geoprep_models.tasks.tags import TaggedMasks
from geoprep_models.tasks.values import Values

_TASKS: tuple[type[Task[Any]], ...] = (Classes, Values, Masks, TaggedMasks)


def task_of(spec: ModelSpec) -> Task[Any]:
    return next(task for task in _TASKS if task.name == spec.task)(spec)
