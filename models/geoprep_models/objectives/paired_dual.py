"""An encoder for patches and one for photos. Photos teach in training; mapping then needs only the patches."""

import torch
from pydantic import Field
from torch import Tensor, nn

from geoprep.splits.layout import Layout
from geoprep_models.data.batches import INDEX, Batch
from geoprep_models.data.pairs import PairSettings, pair_feed, paired, paired_modalities, shuffled_control
from geoprep_models.networks.losses import cross_modal, info_nce
from geoprep_models.networks.models import Model
from geoprep_models.objectives.base import Context, Feed, Objective, projection


class PairedDual(Objective):
    class Settings(PairSettings):
        temperature: float = Field(0.2, gt=0)
        across: float = Field(1.0, ge=0)  # the weight of matching each patch with its photo
        patches: float = Field(0.0, ge=0)  # the weight of SimCLR on the patches
        photos: float = Field(1.0, ge=0)  # the weight of SimCLR on the photos
        near: float = Field(0.5, ge=0)  # samples closer than this many footprints are not each other's negatives
        dimensions: int = Field(32, ge=2)

    settings: Settings
    modalities = staticmethod(paired_modalities)
    controls = staticmethod(shuffled_control)
    places: Tensor  # in footprints

    def __init__(self, model: Model, context: Context) -> None:
        super().__init__(model, context)
        layout = Layout.of(context.store)
        places = (layout.places - layout.places.mean(axis=0)) / layout.reach
        self.register_buffer("places", torch.from_numpy(places).float(), persistent=False)
        widths = {kind: model.encoder(kind).learned_width for kind in ("patch", "photo")}
        weights = {
            "patch": self.settings.patches,
            "photo": 0 if model.encoder("photo").frozen else self.settings.photos,
        }
        self.weights = {kind: weight for kind, weight in weights.items() if weight}
        self.within = nn.ModuleDict({kind: projection(widths[kind], 256) for kind in self.weights})
        self.across = nn.ModuleDict(
            {kind: nn.Linear(widths[kind], self.settings.dimensions) for kind in widths if self.settings.across}
        )
        self._remembered: dict[int, Tensor] = {}

    def feeds(self) -> list[Feed]:
        return [pair_feed(self.context, self.model.encoder("patch").arrays, self.settings.shuffled)]

    def forward(self, *batches: Batch) -> dict[str, Tensor]:
        batch, settings, count = paired(batches[0]), self.settings, len(batches[0][INDEX])
        features = {kind: self._features(kind, batch) for kind in ("patch", "photo")}
        figures = {}
        for kind, weight in self.weights.items():
            first, second = self.within[kind](features[kind]).chunk(2)
            figures[f"loss_{kind}"] = weight * info_nce(first, second, settings.temperature)["loss"]
        ranks = {}
        if settings.across:
            patch, photo = (self.across[kind](features[kind][:count]) for kind in ("patch", "photo"))
            ranks = cross_modal(
                patch, photo, self.places[batch[INDEX]] / max(settings.near, 1e-9), settings.temperature
            )
            figures["loss_across"] = settings.across * ranks.pop("loss")
        return {"loss": torch.stack(list(figures.values())).sum(), **figures, **ranks}

    def _features(self, kind: str, batch: Batch) -> Tensor:
        """Of one view, or of two if they are contrasted with each other. A frozen encoder sees each photo only once."""
        encoder = self.model.encoder(kind)
        if not encoder.frozen:
            return self.viewed(encoder, batch, 2 if kind in self.weights else 1)
        samples = batch[INDEX].tolist()
        new = [place for place, sample in enumerate(samples) if sample not in self._remembered]
        if new:
            self._remembered.update(
                zip((samples[place] for place in new), encoder({"photo": batch["photo"][new]}), strict=True)
            )
        return torch.stack([self._remembered[sample] for sample in samples])
