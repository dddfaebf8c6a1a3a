"""What a recipe may say."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class Data(Section):
    input: Literal["auto", "patch", "photo", "image"] = "auto"
    arrays: list[str] = []  # patch arrays to use; by default the largest size at each scale
    label_share: float = Field(default=1.0, gt=0, le=1)  # of the training labels, drawn by class


class Network(Section):
    encoder: str = "compact"  # or none; unet, the reference U-Net's; or a timm model's name, such as resnet18
    photo_encoder: str = "compact"  # or shared; mit-b0 to mit-b5; a timm name; DINOv2's hub name or ./folder
    photo_size: int = Field(default=64, ge=8, le=2048)
    grey: bool = True  # for camera segmentation: drop the colour, so that different cameras look alike
    width: int = Field(default=24, ge=4, le=512)
    pretrained: bool = False  # download the timm model's weights
    statistics: bool = False  # give the head fixed terrain statistics; a process head takes the store's context
    head: Literal["linear", "process", "ensemble"] = "linear"  # the ensemble is format 1's; new runs take the process
    # For tiles. global: by the training mean and deviation. tile: each from 0 to 1. relief: minus each tile's mean.
    scaling: Literal["global", "tile", "relief", "both"] = "both"  # global and tile
    context_dropout: float = Field(
        default=0.2, ge=0, lt=1
    )  # how often the light U-Net must rely on each cell's own bands
    terrain: bool = True  # add slopes and position indices of the first band


class Augment(Section):
    crop: float = Field(default=1.0, gt=0, le=1)  # the least area of a random resized crop
    shift: float = Field(default=0.0, ge=0, le=0.5)  # as a share of the width
    turn: Literal["none", "quarter", "any"] = "quarter"
    flip: bool = True
    relief: float = Field(default=0.0, ge=0)  # heights are stretched about their mean by up to exp(relief)
    level: float = Field(default=0.0, ge=0)  # tiles are raised or lowered by up to this many standard deviations
    noise: float = Field(default=0.0, ge=0)  # in usual differences between neighbouring cells
    gaps: float = Field(default=0.0, ge=0, le=1)  # the share of samples given a false survey edge
    photo_crop: float = Field(default=0.35, gt=0, le=1)
    photo_color: float = Field(default=0.4, ge=0, lt=1)  # the change in brightness and contrast; half of it in colour


class ObjectiveChoice(BaseModel):
    """The objective's module, and settings which that module checks."""

    model_config = ConfigDict(extra="allow", frozen=True)
    name: str


class Recipe(Section):
    name: str
    summary: str = ""
    objective: ObjectiveChoice
    data: Data = Data()
    network: Network = Network()
    augment: Augment = Augment()
    # Training ends at whichever of the two comes first.
    epochs: int | None = Field(default=None, ge=0)
    steps: int | None = Field(default=None, ge=0)
    batch_size: int = Field(default=256, ge=2)
    learning_rate: float = Field(default=2e-3, gt=0)
    head_rate: float = Field(default=1.0, gt=0)  # times the learning rate, for everything but the encoders
    weight_decay: float = Field(default=1e-4, ge=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)  # the share of the schedule
    device: str = "auto"
    train_only_if_it_pays: bool = False  # else the encoder is left out; see the habitat card
    with_photos: dict[str, Any] = {}  # replaces these sections where the store has 1,000 photos or more

    @property
    def balance(self) -> float:
        """How the head weighs its labels: 0 weighs samples equally, 1 classes."""
        return 1 if self.network.head == "ensemble" else getattr(self.objective, "balance", 0)
