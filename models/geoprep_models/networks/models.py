"""The models that runs hold. Each is rebuilt from its spec alone."""

from typing import Any

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from geoprep.errors import GeoprepError, listing
from geoprep.legend import Legend
from geoprep_models.data.batches import Batch
from geoprep_models.networks.encoders import Encoder, TileEncoder, build_encoder
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.networks.unet import Decoder
from geoprep_models.recipes.schema import Network


class ModelSpec(BaseModel):
    segments: bool = False
    network: Network
    normalisation: dict[str, dict[str, ArraySpec]]  # by kind of input, then array; predictions use the first kind
    classes: list[dict[str, Any]]
    bands: list[str]
    cell_metres: tuple[float, float] | None

    @property
    def legend(self) -> Legend:
        return Legend.from_json(self.classes)


class Model(nn.Module):
    """Takes a batch from the loader, or one tensor, in the store's own units and with its NaNs."""

    arrays: list[str]

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        self.modality = next(iter(spec.normalisation))
        self.arrays = list(spec.normalisation[self.modality])
        kinds = spec.normalisation.items()
        self.encoders = nn.ModuleDict(
            {kind: build_encoder(kind, specs, spec.network, spec.bands) for kind, specs in kinds}
        )

    def encoder(self, modality: str | None = None) -> Encoder:
        encoder = self.encoders[modality or self.modality]
        assert isinstance(encoder, Encoder)
        return encoder

    @property
    def classes(self) -> tuple[str, ...]:
        """The class behind each logit."""
        return self.spec.legend.names

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def as_batch(self, inputs: Batch | Tensor) -> Batch:
        batch = {self.arrays[0]: inputs} if isinstance(inputs, Tensor) else inputs
        if not batch.keys() >= set(self.arrays):
            raise GeoprepError(f"This model takes a dict with the arrays {listing(self.arrays)}.")
        return batch


class Classifier(Model):
    """A linear head on the first encoder."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.head = nn.Linear(self.encoder().width, len(spec.classes)) if spec.classes else None

    def embed(self, inputs: Batch | Tensor) -> Tensor:
        return self.encoder()(self.as_batch(inputs))

    def forward(self, inputs: Batch | Tensor) -> Tensor:
        """Logits; or features, if the model was trained without any labels."""
        features = self.embed(inputs)
        return features if self.head is None else self.head(features)


class Segmenter(Model):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self.decoder = Decoder(self._tiles.pyramid.widths, spec.network)
        self.head = nn.Conv2d(self.decoder.width, len(spec.classes), 1)

    @property
    def _tiles(self) -> TileEncoder:
        encoder = self.encoder()
        assert isinstance(encoder, TileEncoder)
        return encoder

    def forward(self, inputs: Batch | Tensor) -> Tensor:
        """Logits as (sample, class, row, column), for tiles of any size."""
        return self.head(self.decoder(self._tiles.pyramid(self._tiles.inputs(self.as_batch(inputs)["image"]))))


def build_model(spec: ModelSpec, download: bool = False) -> Model:
    """Pretrained weights are fetched only with `download`; a saved run brings its own."""
    network = spec.network.model_copy(update={"pretrained": spec.network.pretrained and download})
    model = (Segmenter if spec.segments else Classifier)(spec.model_copy(update={"network": network}))
    model.spec = spec
    return model.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
