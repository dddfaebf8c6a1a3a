"""When two names mean the same image.

Cameras restart their counters, so `0001.jpg` is one image in each dive. Two names match if they have the same stem
and their folders and groups do not disagree. Of several matches, the one that shares most wins; a tie is refused.
"""

import functools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from geoprep.runtime.errors import GeoprepError, listing

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
NO_MATCH = -1
# These say what a folder holds, and not where it was taken.
_GENERIC = re.compile(
    r"(images?|imgs?|photos?|pictures?|pics|frames|stills|jpe?gs?|pngs?|tiff?s?|raw|originals?|processed|resized"
    r"|fullres|thumbs|thumbnails?|data|media|uploads?|files|dcim)"
)
_ROOTED = re.compile(r"/|~|\w+:/")
_DATE_AND_TIME = re.compile(r"(19|20)\d\d-?\d\d-?\d\d[_t -]?\d\d[-:]?\d\d[-:]?\d\d")
_FEW = 32  # this many namesakes are simply compared in turn


class Place(NamedTuple):
    """Where a name says that its image is."""

    folders: tuple[str, ...]
    hints: frozenset[str]  # its group, or the folder that was searched
    rooted: bool  # an absolute path or a URL, whose upper folders change when the files are moved


class ImageName(NamedTuple):
    stem: str
    place: Place
    suffix: str
    text: str

    @classmethod
    def of(cls, text: str, group: str = "") -> ImageName:
        """From a cell of a table or an export: a bare name, a path or a URL. `group` is its dive, if known."""
        path = unicodedata.normalize("NFC", text).strip().replace("\\", "/").casefold()
        folder, _, file = (path.partition("?")[0] if "://" in path else path).rpartition("/")
        stem, dot, ending = file.rpartition(".")
        suffix = dot + ending if dot + ending in IMAGE_SUFFIXES else ""
        return cls(stem.strip() if suffix else file.strip(), _place(folder, group), suffix, text)

    @classmethod
    def of_file(cls, file: Path, root: Path) -> ImageName:
        """From a file that was found under `root`."""
        return cls.of(file.relative_to(root).as_posix(), _root_hint(os.fspath(root), Path.cwd()))._replace(
            text=str(file)
        )

    @property
    def identity(self) -> tuple[str, Place]:
        """What all spellings of one image in one table share."""
        return self.stem, self.place


def image_key(name: str) -> str:
    """A name without its folders, extension or letter case. It does not tell dives apart.

    >>> image_key("dive/PR_001.PNG"), image_key("npz6.10")
    ('pr_001', 'npz6.10')
    """
    return ImageName.of(name).stem


def match_images(names: Sequence[ImageName], candidates: Sequence[ImageName], remedy: str) -> list[int]:
    """For each name, the index of its candidate or NO_MATCH. No candidate goes to two different images.

    Either side may repeat a name; the first of equal candidates is returned. `remedy` ends the error for a tie.

    >>> rows = [ImageName.of(name) for name in ("dive1/1.jpg", "dive2/1.jpg", "dive1/2.jpg", "3.jpg")]
    >>> files = [ImageName.of(name) for name in ("survey/dive2/1.png", "survey/dive2/2.png", "survey/dive2/3.png")]
    >>> match_images(rows, files, "Rename them.")
    [-1, 0, -1, 2]
    """
    asked: dict[str, dict[Place, ImageName]] = defaultdict(dict)
    offered: dict[str, dict[Place, dict[str, int]]] = defaultdict(dict)
    for name in names:
        if name.stem:
            asked[name.stem].setdefault(name.place, name)
    for index, candidate in enumerate(candidates):
        offered[candidate.stem].setdefault(candidate.place, {}).setdefault(candidate.suffix, index)
    matcher = _Matcher({name.place for name in names}, {candidate.place for candidate in candidates})
    pair_up, partners = functools.cache(matcher.pair_up), {}

    def tie(name: ImageName, rivals: Iterable[ImageName]) -> GeoprepError:
        return GeoprepError(f"{_shown(name)} could be any of {listing(map(_shown, rivals), 4)}. {remedy}")

    for stem in (stem for stem in asked if stem in offered):
        mine, theirs = asked[stem], offered[stem]
        best, claims = pair_up(tuple(mine), tuple(theirs), bool(_DATE_AND_TIME.search(stem)))
        for other, claimants in claims.items():
            if len(best[claimants[0]]) > 1:
                files = (index for place in best[claimants[0]] for index in theirs[place].values())
                raise tie(mine[claimants[0]], (candidates[index] for index in files))
            if len(claimants) > 1:
                raise tie(candidates[min(theirs[other].values())], (mine[place] for place in claimants))
            partners[stem, claimants[0]] = theirs[other]

    def chosen(name: ImageName) -> int:
        by_suffix = partners.get(name.identity, {})
        if len(by_suffix) > 1 and name.suffix not in by_suffix:
            raise tie(name, (candidates[index] for index in by_suffix.values()))
        return by_suffix.get(name.suffix, next(iter(by_suffix.values()), NO_MATCH))

    return [chosen(name) for name in names]


class _Matcher:
    def __init__(self, mine: set[Place], theirs: set[Place]) -> None:
        my_words, their_words = ({word for place in side for word in _telling(place)} for side in (mine, theirs))
        self._on_both_sides = my_words & their_words

    def pair_up(
        self, mine: tuple[Place, ...], theirs: tuple[Place, ...], stamped: bool
    ) -> tuple[dict[Place, list[Place]], dict[Place, list[Place]]]:
        """For one stem: the best of theirs for each of mine, and the best of those claims on each of theirs."""
        holding: dict[str, list[Place]] = defaultdict(list)
        for other in theirs:
            for word in _telling(other):
                holding[word].append(other)
        unplaced = [other for other in theirs if not _telling_folders(other)]
        best, claims = {}, defaultdict(list)
        for place in mine:
            shortlist: Sequence[Place] = theirs
            if len(theirs) > _FEW and _telling_folders(place):
                shortlist = min(
                    (holding[word] for word in _telling(place) if word in holding), key=len, default=unplaced
                )
            # A name with the date and time in it is one image wherever it lies.
            fitting = [other for other in shortlist if stamped or not self._disagree(place, other)]
            best[place] = _closest(place, fitting)
            for other in best[place]:
                claims[other].append(place)
        return best, {other: _closest(other, claimants) for other, claimants in claims.items()}

    def _disagree(self, first: Place, second: Place) -> bool:
        only_first, only_second = _telling(first) - _telling(second), _telling(second) - _telling(first)
        if not only_first or not only_second:
            return False
        if (only_first | only_second) & self._on_both_sides or _series(only_first) & _series(only_second):
            return True
        folders = _telling_folders(first), _telling_folders(second)
        if only_first.isdisjoint(folders[0]) or only_second.isdisjoint(folders[1]):
            return False
        moved = (first.rooted or second.rooted) and (folders[0][-1] in folders[1] or folders[1][-1] in folders[0])
        return not moved


def _closest(place: Place, others: list[Place]) -> list[Place]:
    def likeness(other: Place) -> tuple[int, int, bool]:
        shared = {*place.folders, *place.hints} & {*other.folders, *other.hints}
        ending = os.path.commonprefix([place.folders[::-1], other.folders[::-1]])  # noqa: RUF071
        return len(shared), len(ending), bool(place.folders) and place.folders == other.folders

    scores = [likeness(other) for other in others]
    top = max(scores, default=None)
    return [other for other, score in zip(others, scores, strict=True) if score == top]


@functools.lru_cache(maxsize=4096)
def _place(folder: str, group: str) -> Place:
    return Place(_words(folder), frozenset(_words(group.casefold())), bool(folder and _ROOTED.match(folder + "/")))


def _words(path: str) -> tuple[str, ...]:
    """Folders without punctuation or leading zeros, so that `Dive_01` is `dive1` and `1_2` is not `12`."""
    spaced = (re.sub(r"(?<!\d)0+(?=\d)", "", part) for part in path.split("/"))
    words = (re.sub(r"(?<!\d)[\W_]+|[\W_]+(?![\W_]*\d)", "", part) for part in spaced)
    return tuple(word for word in words if word)


@functools.lru_cache(maxsize=256)
def _root_hint(root: str, working_folder: Path) -> str:
    """The last folders of a root as it was given, such as `2021/dive2` of `../2021/dive2`."""
    parts = [part for part in Path(root).parts if part != ".."] or [(working_folder / root).resolve().name]
    return "/".join(parts[-3:])


@functools.lru_cache(maxsize=4096)
def _telling_folders(place: Place) -> tuple[str, ...]:
    return tuple(folder for folder in place.folders if not _GENERIC.fullmatch(folder))


@functools.lru_cache(maxsize=4096)
def _telling(place: Place) -> frozenset[str]:
    return frozenset(word for word in (*place.folders, *place.hints) if not _GENERIC.fullmatch(word))


def _series(words: frozenset[str]) -> set[str]:
    """What `dive1` and `dive2`, or `2020` and `2021`, have in common."""
    numbered = (word for word in words if re.search(r"\d", word) and not re.fullmatch(r"\d{1,3}", word))
    return {str(len(word)) if word.isdigit() else re.sub(r"\d+", "#", word) for word in numbered}


def _shown(name: ImageName) -> str:
    in_group = name.place.hints and not name.place.folders and "/" not in name.text
    return f"{name.text!r} of {'/'.join(sorted(name.place.hints))}" if in_group else repr(name.text)
