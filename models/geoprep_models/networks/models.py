"""The models that runs hold. Each is rebuilt from its spec alone."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from geoprep.bands import Band, assumed_bands
from geoprep.context import CONTEXT, POSITION
from geoprep.labels.legend import Legend
from geoprep.limits import Limits
from geoprep.runtime.errors import GeoprepError, listing
from geoprep_models.data.batches import Batch
from geoprep_models.heads.base import Head
from geoprep_models.heads.trust import Trust
from geoprep_models.networks import photo_encoders
from geoprep_models.networks.base import Encoder
from geoprep_models.networks.context import ContextEncoder, ContextSpec
from geoprep_models.networks.encoders import PatchEncoder, TileEncoder
from geoprep_models.networks.inputs import ArraySpec
from geoprep_models.networks.mit import MlpDecoder
from geoprep_models.networks.scenes import PyramidEncoder, SceneEncoder, TagHead, TokenDecoder, TokenEncoder
from geoprep_models.networks.unet import CellPath, Decoder
from geoprep_models.recipes.schema import Network


class ModelSpec(BaseModel):
    task: str
    network: Network
    normalisation: dict[str, dict[str, ArraySpec]]  # by kind of input, then array; predictions use the first kind
    classes: list[dict[str, Any]] = []
    tags: list[str] = []
    values: list[str] = []
    shares: bool = False  # the values sum to 1
    context: ContextSpec | None = None
    limits: Limits | None = None  # format 1 has none
    bands: list[str]
    band_info: list[dict[str, Any]] = []  # format 1 has only the names, and the unit of the first
    cell_metres: tuple[float, float] | None
    height_unit: str = "m"
    pixel_range: tuple[float, float] | None = None  # black and white, in frames of more than 8 bits
    dinov2: dict[str, Any] | None = None  # its configuration, so that a saved run needs no download

    @property
    def modality(self) -> str:
        """The kind of input that predicts."""
        return next(iter(self.normalisation))

    @property
    def inputs(self) -> dict[str, ArraySpec]:
        return self.normalisation[self.modality]

    @property
    def reads_terrain(self) -> bool:
        """Rasters, as opposed to camera images."""
        return not any(array.camera for array in self.inputs.values())

    @property
    def typed_bands(self) -> list[Band]:
        if self.band_info:
            return [Band.from_json(band) for band in self.band_info]
        first, *others = assumed_bands(self.bands, self.height_unit, not self.reads_terrain)
        array = next(iter(self.inputs.values()))
        return [first.spanning(array.mean[0] + np.array([-0.5, 0.5]) * array.spread[0]), *others]

    @property
    def legend(self) -> Legend:
        return Legend.from_json(self.classes)


def _network(spec: ModelSpec, download: bool) -> Network:
    return spec.network.model_copy(update={"pretrained": spec.network.pretrained and download})


def _encoders(spec: ModelSpec, download: bool) -> dict[str, Encoder]:
    network = _network(spec, download)
    built: dict[str, Encoder] = {}
    for kind, arrays in sorted(spec.normalisation.items()):  # "patch" before the "photo" that may share it
        if kind == "patch" and spec.context:
            built[kind] = ContextEncoder(arrays, network, spec.context, spec.typed_bands)
        elif kind == "patch":
            built[kind] = PatchEncoder(arrays, network, spec.bands)
        elif not arrays[kind].camera:
            built[kind] = TileEncoder(arrays[kind], network, spec.bands)
        elif spec.dinov2:
            built[kind] = photo_encoders.Dinov2Encoder(kind, network, spec.dinov2, download)
        elif network.photo_encoder == "shared" and "patch" in built:
            built[kind] = photo_encoders.GreyPhotoEncoder(arrays[kind], built["patch"], spec.normalisation["patch"])
        else:
            built[kind] = photo_encoders.PhotoEncoder(kind, arrays[kind], network)
    return built


class Model(nn.Module):
    """Takes a batch from the loader, or one tensor, in the store's own units and with its NaNs."""

    arrays: list[str]

    def __init__(self, spec: ModelSpec, encoders: dict[str, Encoder]) -> None:
        super().__init__()
        self.spec, self.modality, self.arrays = spec, spec.modality, encoders[spec.modality].arrays
        self.encoders = nn.ModuleDict(encoders)
        self.trust = Trust()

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
        return self.trust.temperature.device

    @property
    def tempered(self) -> bool:
        """Whether calibration gives its logits a temperature."""
        return True

    def chosen(self, probabilities: Tensor) -> Tensor:
        """The index of the class that a map shows, from probabilities on axis 1."""
        return probabilities.argmax(dim=1)

    def as_batch(self, inputs: Batch | Tensor) -> Batch:
        batch = {self.arrays[0]: inputs} if isinstance(inputs, Tensor) else inputs
        if not batch.keys() >= set(self.arrays) or (CONTEXT in self.arrays and batch[CONTEXT].ndim != 2):
            raise GeoprepError(f"This model takes a dict with the arrays {listing(self.arrays)}.")
        return batch


class SampleModel(Model):
    """One answer for each sample, from a head on the first encoder."""

    def __init__(self, spec: ModelSpec, head: Callable[[Encoder], Head | None], download: bool = False) -> None:
        super().__init__(spec, _encoders(spec, download))
        self.head = head(self.encoder())

    def embed(self, inputs: Batch | Tensor) -> Tensor:
        return self.encoder()(self.as_batch(inputs))

    def forward(self, inputs: Batch | Tensor) -> Tensor:
        """Calibrated logits, or values; or features, if the model was trained without any labels."""
        batch = self.as_batch(inputs)
        return self.answer(self.embed(batch), batch[CONTEXT][:, -len(POSITION) :] if self.spec.context else None)

    def answer(self, features: Tensor, position: Tensor | None = None) -> Tensor:
        return features if self.head is None else self.head(features, position) / self.trust.temperature

    @property
    def tempered(self) -> bool:
        return self.head is None or self.head.tempered

    def chosen(self, probabilities: Tensor) -> Tensor:
        assert self.head
        return self.head.chosen(probabilities)


class Segmenter(Model):
    """For tiles of rasters."""

    def __init__(self, spec: ModelSpec, download: bool = False) -> None:
        super().__init__(spec, _encoders(spec, download))
        self.decoder = Decoder(self._tiles.pyramid.widths, spec.network)
        self.head = nn.Conv2d(self.decoder.width, len(spec.classes), 1)
        light = spec.network.encoder != "unet"
        self.cell_head = CellPath(self._tiles.inputs.channels, len(spec.classes), spec.network) if light else None

    @property
    def _tiles(self) -> TileEncoder:
        encoder = self.encoder()
        assert isinstance(encoder, TileEncoder)
        return encoder

    def forward(self, inputs: Batch | Tensor) -> Tensor:
        """Logits as (sample, class, row, column), for tiles of any size."""
        bands = self._tiles.inputs(self.as_batch(inputs)["image"])
        logits = self.head(self.decoder(self._tiles.pyramid(bands)))
        return (logits if self.cell_head is None else self.cell_head(bands, logits)) / self.trust.temperature


class SceneSegmenter(Model):
    """For camera images."""

    def __init__(self, spec: ModelSpec, download: bool = False) -> None:
        network = _network(spec, download)
        encoder = TokenEncoder(network, spec.dinov2, download) if spec.dinov2 else PyramidEncoder(network)
        super().__init__(spec, {spec.modality: encoder})
        widths, small = encoder.widths, spec.network.photo_encoder in ("mit-b0", "mit-b1")
        wide = spec.network.photo_encoder.startswith("mit-") and not small
        self.decoder = TokenDecoder(widths[0], 128) if spec.dinov2 else MlpDecoder(widths, 768 if wide else 256)
        self.head = nn.Conv2d(self.decoder.width, len(spec.classes), 1)
        self.tag_head = TagHead(widths[-1], len(spec.tags)) if spec.tags else None

    @property
    def scenes(self) -> SceneEncoder:
        encoder = self.encoder()
        assert isinstance(encoder, SceneEncoder)
        return encoder

    def features(self, normalised: Tensor) -> Tensor:
        return self.decoder(self.scenes.maps(normalised))

    def forward(self, inputs: Batch | Tensor) -> Tensor:
        """Logits as (sample, class, row, column), at the images' own size."""
        batch = self.as_batch(inputs)
        logits = self.head(self.features(self.scenes.normalised(batch))) / self.trust.temperature
        return nn.functional.interpolate(logits, batch["image"].shape[2:], mode="bilinear")

    def tags(self, inputs: Batch | Tensor) -> Tensor:
        """A logit for each of `spec.tags`."""
        assert self.tag_head
        return self.tag_head(self.scenes.maps(self.scenes.normalised(self.as_batch(inputs))))
