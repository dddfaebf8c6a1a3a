"""Adapt to unlabelled images: supervision on the source, SimCLR on the target, and a mean teacher between them."""

import copy

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep.errors import GeoprepError
from geoprep.store.schema import TRAIN
from geoprep_models.data import scene_views
from geoprep_models.data.batches import Batch
from geoprep_models.networks.losses import contrast, gathered, similarities
from geoprep_models.networks.models import Model
from geoprep_models.networks.scenes import standardised
from geoprep_models.objectives.base import Context, Feed, projection, training_samples
from geoprep_models.objectives.scene import Scene


class Adapt(Scene):
    class Settings(Scene.Settings):
        source: float = Field(1.0, ge=0)  # the weights of the three steps; 0 switches one off
        contrast: float = Field(0.1, ge=0)
        teacher: float = Field(1.0, ge=0)
        queue: int = Field(256, ge=0)  # earlier views that serve as further negatives
        class_mix: bool = True
        confidence: float = Field(0.968, ge=0, lt=1)  # pseudo-labels weigh the share of pixels above it; 0 is all
        masked: float = Field(0.0, ge=0)  # the weight of matching the teacher from a mostly hidden image
        momentum: float = Field(0.999, ge=0, lt=1)  # at most; short schedules use less

    takes_target = True
    queue: Tensor
    steps: Tensor

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        self.teacher = copy.deepcopy(model).requires_grad_(False)
        self.project = projection(model.encoder().width, 256)
        self.register_buffer("queue", torch.randn(self.settings.queue, 128))
        self.register_buffer("steps", torch.zeros(()))

    def feeds(self) -> list[Feed]:
        """Of the target, only images are read. Without one, it is the first store's own training images."""
        context = self.context
        if context.target is None and (context.labels[context.roles == TRAIN] >= 0).all():
            raise GeoprepError(f"{context.recipe.name} needs unlabelled images. Give them with --target STORE.")
        store = context.target or context.store
        samples = training_samples(store) if context.target else np.flatnonzero(context.roles == TRAIN)
        return [*super().feeds(), Feed(["image", *["rover"] * ("rover" in store)], samples, store=store)]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        settings, encoder, count = self.settings, self.model.encoder(), len(batches[-1]["image"])
        target, rover = encoder.fitted(batches[-1]["image"]), batches[-1].get("rover")
        parts = None if rover is None else (target, functional.interpolate(rover[:, None], encoder.size) > 0)
        images, masks = self.labelled_views(batches, parts)
        lessons = self._lessons(target, images, masks) if settings.teacher or settings.masked else {}
        features = self.model.features(torch.cat([images, *(shown for shown, _, _ in lessons.values())]))
        own, *taught = features.split([len(images), *[count] * len(lessons)])
        figures = {name: settings.source * loss for name, loss in self.supervised(own, masks, batches).items()}
        for (name, (_, labels, weights)), part in zip(lessons.items(), taught, strict=True):
            logits = functional.interpolate(self.model.head(part).float(), labels.shape[1:], mode="bilinear")
            losses = functional.cross_entropy(logits, labels, reduction="none")
            figures[f"loss_{name}"] = getattr(settings, name) * (losses * weights).mean()
        if settings.contrast:
            figures["loss_contrast"] = settings.contrast * self._contrast(target)
        return {"loss": torch.stack(list(figures.values())).sum(), **figures}

    @torch.no_grad()
    def _lessons(self, target: Tensor, images: Tensor, masks: Tensor) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
        """What the student is shown, with the label and the weight of each pixel."""
        settings, lessons = self.settings, {}
        target = scene_views.windows(target, masks.new_zeros(len(target), 1, 1), self.augment.photo_crop, None)[0]
        sureness, labels = self.teacher.eval()(target).softmax(dim=1).max(dim=1)
        weights = (sureness >= settings.confidence).float().mean(dim=(1, 2), keepdim=True).expand_as(sureness)
        if settings.teacher:
            shown = self.relit(target)
            picks = torch.arange(len(target), device=target.device) % len(images)
            pasted = scene_views.half_of_the_classes(masks[picks], len(self.weights)) & settings.class_mix
            mixed = torch.where(pasted[:, None], images[picks], shown), torch.where(pasted, masks[picks], labels)
            lessons["teacher"] = (mixed[0].flip(-1), mixed[1].flip(-1), torch.where(pasted, 1, weights).flip(-1))
        if settings.masked:
            lessons["masked"] = (scene_views.mostly_hidden(standardised(target)), labels, weights)
        return {
            name: (shown, labels[:, ::2, ::2], weights[:, ::2, ::2])
            for name, (shown, labels, weights) in lessons.items()
        }

    def _contrast(self, target: Tensor) -> Tensor:
        """Two crops of each image, at half the size since each shows only part of it."""
        twice = torch.cat([target, target])
        views = scene_views.windows(twice, twice.new_zeros(len(twice), 1, 1), 0.15, None)[0]
        side = max(32, views.shape[-1] // 2)
        maps = self.model.encoder().maps(self.relit(functional.interpolate(views, side, mode="area")))
        views = torch.cat([gathered(half) for half in self.project(maps[-1].mean(dim=(2, 3))).chunk(2)])
        logits = similarities(views, torch.cat([views, self.queue]), 0.2)
        logits = logits.masked_fill(torch.eye(*logits.shape, dtype=torch.bool, device=views.device), -torch.inf)
        self.queue.copy_(torch.cat([views.detach().float(), self.queue])[: len(self.queue)])
        return contrast(logits, torch.arange(len(views), device=views.device).roll(len(views) // 2))["loss"]

    @torch.no_grad()
    def after_step(self, progress: float) -> None:
        """The teacher follows the student's batch statistics too. It looks back a twentieth of the run at most."""
        self.steps += 1
        steps = float(self.steps)
        pull = max(1 / steps, 1 - self.settings.momentum, min(1, 20 * progress / steps))
        for mine, students in zip(self.teacher.state_dict().values(), self.model.state_dict().values(), strict=True):
            mine.lerp_(students, pull) if mine.is_floating_point() else mine.copy_(students)
