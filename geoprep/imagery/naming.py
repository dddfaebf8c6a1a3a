"""What the name of a folder or a file says that it holds, in the spellings that data sets use."""

import functools
import re
from enum import StrEnum
from typing import NamedTuple

from geoprep.labels.image_names import image_key


class Kind(StrEnum):
    PICTURE = "picture"
    MASK = "mask"
    DEPTH = "depth"
    EXTRA = "extra"  # made from the masks, and of no use here


class Part(StrEnum):
    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"


_PARTS = {
    Part.TRAIN: "trainval|training|train",
    Part.VALIDATION: "validation|validate|valid|val|dev|evaluation|eval",
    Part.TEST: "testing|tests?|holdout",
}
_KINDS = {  # of two in one name, as in `image_masks`, the first here counts
    Kind.EXTRA: "segmentationobject|visuali[sz]ations?|overlays?|previews?",
    Kind.DEPTH: "depths?",
    Kind.MASK: "segmentationclass|segmentations?|segs?|masks?|label(?:id)?s?|lbls?|annotations?|annots?|anns?"
    "|groundtruths?|gtfine|gtcoarse|gts?|semantics?(?:id)?|trimaps?",
    Kind.PICTURE: "jpegimages|leftimgbit|images?|imgs?|photos?|pictures?|rgb",
}
_FILLERS = "data|sets?|dir|folder|files|maps?|class|pixel|binary|colou?r|aug|raw|png|jpe?g|tiff?|tr|ts"
_WORDS = dict[str, str]([*_PARTS.items(), *_KINDS.items(), ("filler", _FILLERS)])
_WORD = re.compile("|".join(f"(?P<{name}>{words})" for name, words in _WORDS.items()))
_ONLY_WORDS = re.compile(f"(?:{'|'.join(_WORDS.values())})+")
_LONGEST_NAME = 40  # letters; a longer one is not made of these words

_AFFIXES = {
    Kind.DEPTH: "depth",
    Kind.MASK: "masks?|label(?:id)?s?|lbl|gt|groundtruth|seg|segmentation|annotation|merged|semantic(?:id)?",
    Kind.PICTURE: "image|img|rgb|photo|sat",
}
_AFFIX = "|".join(f"(?P<{kind}>{words})" for kind, words in _AFFIXES.items())
_SUFFIXED = re.compile(rf"(?:[_. -]|(?<=\d))(?:{_AFFIX})$")
_PREFIXED = re.compile(rf"^(?:{_AFFIX})(?:[_. -]|(?=\d))")


class Meaning(NamedTuple):
    kind: Kind | None = None
    part: Part | None = None


@functools.lru_cache(maxsize=4096)
def meaning_of(folder: str) -> Meaning:
    """Nothing, unless every word of the name is a known one.

    >>> [" ".join(filter(None, meaning_of(name))) for name in ("val2017", "trainannot", "sea_test")]
    ['validation', 'mask train', '']
    """
    letters = re.sub(r"[\W\d_]", "", folder.casefold())
    letters = re.sub("^seg(?=train|test|val)", "", letters)  # `seg_train` is a split, and `train_seg` its masks
    if len(letters) > _LONGEST_NAME or not _ONLY_WORDS.fullmatch(letters):
        return Meaning()
    found = {word.lastgroup for word in _WORD.finditer(letters)}
    kind = next((kind for kind in _KINDS if kind in found), None)
    return Meaning(kind, next((part for part in _PARTS if part in found), None))


def hints_in(name: str) -> list[Meaning]:
    """What single words of a longer name mean, such as the last of `reef_train` or of `ReefMasks`."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", re.sub(r"(?i)ground[\W_]?truth", "_gt_", name))
    return [meaning for word in words if any(meaning := meaning_of(word))]


def split_affix(stem: str) -> tuple[str, Kind | None]:
    """A file's stem without the word that says what it is, and what that word says.

    >>> split_affix("a7_Mask")[0], split_affix("img_7")[0], split_affix("a7.jpg")[0], split_affix("unmask")
    ('a7', '7', 'a7', ('unmask', None))
    """
    stem = stem.casefold()
    found = _SUFFIXED.search(stem) or _PREFIXED.search(stem)
    core = stem[: found.start()] + stem[found.end() :] if found else stem
    if not found or not core:
        return image_key(stem) if "." in stem else stem, None
    return image_key(core), Kind(str(found.lastgroup))
