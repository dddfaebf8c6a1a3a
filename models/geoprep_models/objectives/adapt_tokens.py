"""Adapt a head on a frozen encoder to unlabelled images, working on their tokens."""

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.data import scene_views
from geoprep_models.data.batches import Batch
from geoprep_models.data.sources import target_feed
from geoprep_models.networks.models import SceneSegmenter
from geoprep_models.networks.teacher import Teacher
from geoprep_models.objectives.base import Context, Feed
from geoprep_models.objectives.tokens import Tokens

_TEACHING_FROM, _FULLY_FROM = 0.1, 0.3  # shares of the schedule


class AdaptTokens(Tokens):
    class Settings(Tokens.Settings):
        align: bool = True  # give each channel of the source's tokens the target's mean and deviation
        teacher: float = Field(1.0, ge=0)
        class_mix: bool = True
        confidence: float = Field(0.8, ge=0, lt=1)
        momentum: float = Field(0.999, ge=0, lt=1)

    takes_target = True
    settings: Settings
    moments: Tensor  # running means: (source or target, of the tokens or their squares, channel, 1, 1)
    progress: Tensor

    def __init__(self, model: SceneSegmenter, context: Context) -> None:
        super().__init__(model, context)
        self.teacher = Teacher(_Head(model), self.settings.momentum)
        self.register_buffer("moments", torch.zeros(2, 2, model.encoder().width, 1, 1))
        self.register_buffer("progress", torch.zeros(()))

    def feeds(self) -> list[Feed]:
        return [*super().feeds(), target_feed(self.context)]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        settings = self.settings
        if not settings.align and not settings.teacher:  # the target plays no part, so it is not encoded
            return super().forward(*batches[:-1])
        source = self.tokens(batches[:-1])
        target = self.tokens(batches[-1:])
        source = self._aligned(source, target) if settings.align else source
        shown, masks = self.views(source, self.sources.class_indices(batches[:-1], 2 * source.shape[-1]))
        if not settings.teacher:
            return {"loss": self.loss.enlarged(self.logits(shown), masks)}
        labels, weights = self.teacher(target, settings.confidence)
        if settings.class_mix:
            pasted = shown, masks[:, ::2, ::2], len(self.model.classes)
            target, labels, weights = scene_views.class_mixed(target, labels, weights, *pasted)
        own, taught = self.logits(torch.cat([shown, target])).split([len(shown), len(target)])
        losses = functional.cross_entropy(taught.float(), labels, reduction="none") * weights
        share = settings.teacher * ((self.progress - _TEACHING_FROM) / (_FULLY_FROM - _TEACHING_FROM)).clamp(0, 1)
        figures = {"loss_masks": self.loss.enlarged(own, masks), "loss_teacher": share * losses.mean()}
        return {"loss": torch.stack(list(figures.values())).sum(), **figures}

    def _aligned(self, source: Tensor, target: Tensor) -> Tensor:
        seen = [(tokens**power).mean(dim=(0, 2, 3), keepdim=True)[0] for tokens in (source, target) for power in (1, 2)]
        self.moments.lerp_(torch.stack(seen).view_as(self.moments), 1 / (self.teacher.steps + 1))
        mean = self.moments[:, 0]
        spread = (self.moments[:, 1] - mean.square()).clamp(min=1e-6).sqrt()
        return torch.addcmul(mean[1], source - mean[0], spread[1] / spread[0])

    def after_step(self, progress: float) -> None:
        self.progress.fill_(progress)
        self.teacher.follow(_Head(self.model), progress)


class _Head(nn.Module):
    """The part of the model that learns."""

    def __init__(self, model: SceneSegmenter) -> None:
        super().__init__()
        self.decoder, self.classes = model.decoder, model.head

    def forward(self, tokens: Tensor) -> Tensor:
        return self.classes(self.decoder([tokens]))
