"""Adapt to unlabelled images: supervision on the source, SimCLR on the target, and a mean teacher between them."""

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from geoprep_models.data import scene_views
from geoprep_models.data.batches import Batch
from geoprep_models.data.sources import target_feed
from geoprep_models.networks.losses import contrast, gathered, similarities
from geoprep_models.networks.models import SceneSegmenter
from geoprep_models.networks.scenes import standardised
from geoprep_models.networks.teacher import Teacher
from geoprep_models.objectives.base import Context, Feed, projection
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
    settings: Settings
    queue: Tensor

    def __init__(self, model: SceneSegmenter, context: Context) -> None:
        super().__init__(model, context)
        self.teacher = Teacher(model, self.settings.momentum)
        self.project = projection(model.encoder().width, 256)
        self.register_buffer("queue", torch.randn(self.settings.queue, 128))

    def feeds(self) -> list[Feed]:
        return [*super().feeds(), target_feed(self.context, "rover")]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        settings = self.settings
        encoder = self.model.scenes
        count = len(batches[-1]["image"])
        target, rover = encoder.fitted(batches[-1]["image"]), batches[-1].get("rover")
        parts = None if rover is None else (target, functional.interpolate(rover[:, None], encoder.size) > 0)
        images, masks = self.labelled_views(batches, parts)
        views = self._pseudo_labelled(target, images, masks) if settings.teacher or settings.masked else {}
        features = self.model.features(torch.cat([images, *(shown for shown, _, _ in views.values())]))
        own, *taught = features.split([len(images), *[count] * len(views)])
        figures = {name: settings.source * loss for name, loss in self.supervised(own, masks, batches).items()}
        for (name, (_, labels, weights)), part in zip(views.items(), taught, strict=True):
            logits = functional.interpolate(self.model.head(part).float(), labels.shape[1:], mode="bilinear")
            losses = functional.cross_entropy(logits, labels, reduction="none")
            figures[f"loss_{name}"] = getattr(settings, name) * (losses * weights).mean()
        if settings.contrast:
            figures["loss_contrast"] = settings.contrast * self._contrast(target)
        return {"loss": torch.stack(list(figures.values())).sum(), **figures}

    @torch.no_grad()
    def _pseudo_labelled(
        self, target: Tensor, images: Tensor, masks: Tensor
    ) -> dict[str, tuple[Tensor, Tensor, Tensor]]:
        """What the student is shown, with the label and the weight of each pixel."""
        settings, views = self.settings, {}
        target = scene_views.windows(target, masks.new_zeros(len(target), 1, 1), self.augment.photo_crop, None)[0]
        labels, weights = self.teacher(target, settings.confidence)
        if settings.teacher:
            view = self.relit(target), labels, weights
            if settings.class_mix:
                view = scene_views.class_mixed(*view, images, masks, len(self.model.classes))
            views["teacher"] = view[0].flip(-1), view[1].flip(-1), view[2].flip(-1)
        if settings.masked:
            views["masked"] = (scene_views.mostly_hidden(standardised(target)), labels, weights)
        return {
            name: (shown, labels[:, ::2, ::2], weights[:, ::2, ::2]) for name, (shown, labels, weights) in views.items()
        }

    def _contrast(self, target: Tensor) -> Tensor:
        """Two crops of each image, at half the size since each shows only part of it."""
        twice = torch.cat([target, target])
        views = scene_views.windows(twice, twice.new_zeros(len(twice), 1, 1), 0.15, None)[0]
        side = max(32, views.shape[-1] // 2)
        maps = self.model.scenes.maps(self.relit(functional.interpolate(views, side, mode="area")))
        views = torch.cat([gathered(half) for half in self.project(maps[-1].mean(dim=(2, 3))).chunk(2)])
        logits = similarities(views, torch.cat([views, self.queue]), 0.2)
        logits = logits.masked_fill(torch.eye(*logits.shape, dtype=torch.bool, device=views.device), -torch.inf)
        self.queue = torch.cat([views.detach().float(), self.queue])[: len(self.queue)]
        return contrast(logits, torch.arange(len(views), device=views.device).roll(len(views) // 2))["loss"]

    def after_step(self, progress: float) -> None:
        self.teacher.follow(self.model, progress)
