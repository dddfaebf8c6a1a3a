"""Reproduce a sample from a short code: as it is, from a noisy or partly hidden copy, or through a random code."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from geoprep_models.data.batches import Batch, in_order
from geoprep_models.networks.losses import gaussian_divergence, squared_error
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, SelfSupervised
from geoprep_models.recipes.schema import Section

_MASK_BLOCKS = 4  # along each side


class Autoencoder(SelfSupervised):
    class Settings(Section):
        kind: Literal["plain", "denoising", "masked", "variational"] = "denoising"
        dimensions: int = Field(64, ge=1)
        noise: float = Field(0.3, ge=0)  # for denoising, in each sample's own standard deviations
        hidden: float = Field(0.4, gt=0, lt=1)  # the share that masked hides
        beta: float = Field(1.0, ge=0)  # the weight of the variational prior

    settings: Settings

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        encoder, size = model.encoder(), self.settings.dimensions
        bands = encoder.normalised(next(in_order(context.store, encoder.arrays, self.every_sample()[:1]))).shape[1]
        self.code = nn.Linear(encoder.learned_width, size * (2 if self.settings.kind == "variational" else 1))
        self.decode = nn.Sequential(
            *(nn.Linear(size, 48 * 16), nn.ReLU(), nn.Unflatten(1, (48, 4, 4))),
            *(
                nn.ConvTranspose2d(48, 32, 4, 2, 1),
                nn.ReLU(),
                nn.Conv2d(32, 16 * bands, 3, padding=1),
                nn.PixelShuffle(4),
            ),
        )

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        encoder = self.model.encoder()
        view = encoder.view(batches[0], self.augment)
        target = encoder.normalised(view)
        code = self.code(encoder.learned({name: self._spoilt(values) for name, values in view.items()}))
        figures = {}
        if self.settings.kind == "variational":
            mean, log_variance = code.float().chunk(2, dim=1)
            code = mean + torch.randn_like(mean) * (log_variance / 2).exp()
            figures["loss_prior"] = self.settings.beta * gaussian_divergence(mean, log_variance) / target[0].numel()
        rebuilt = functional.interpolate(self.decode(code), target.shape[2:], mode="bilinear")
        return {"loss": squared_error(rebuilt, target) + sum(figures.values()), **figures}

    def _spoilt(self, values: Tensor) -> Tensor:
        if self.settings.kind == "denoising":
            spread = (
                (values - values.nanmean(dim=(2, 3), keepdim=True)).square().nanmean(dim=(2, 3), keepdim=True).sqrt()
            )
            return values + torch.randn_like(values) * spread * self.settings.noise
        if self.settings.kind == "masked":
            draws = torch.rand(len(values), 1, _MASK_BLOCKS, _MASK_BLOCKS, device=values.device)
            return values.masked_fill(functional.interpolate(draws, values.shape[2:]) < self.settings.hidden, torch.nan)
        return values
