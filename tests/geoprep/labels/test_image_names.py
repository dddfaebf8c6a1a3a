from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from geoprep import GeoprepError
from geoprep.labels.image_names import ImageName, match_images


def matched(names, candidates):
    """`1.jpg@dive1` is a name with its group."""
    sides = ([ImageName.of(*name.split("@")) for name in side] for side in (names, candidates))
    return match_images(*sides, "Name the dives.")


@pytest.mark.parametrize(
    ("names", "candidates", "expected"),
    [
        (["dive1/1.jpg", "dive2/1.jpg"], ["dive2/1.png", "dive1/1.png"], [1, 0]),
        (["dive1/1.jpg", "dive2/1.jpg"], ["dive2/1.jpg"], [-1, 0]),
        (["dive1/1.jpg"], ["dive2/1.jpg"], [-1]),
        (["north/images/1.jpg"], ["south/images/1.jpg"], [-1]),
        (["/old/2020/dive1/1.jpg"], ["2021/dive1/1.jpg"], [-1]),
        (["1.jpg@dive1"], ["dive2/1.jpg"], [-1]),
        (["1.jpg@north", "2.jpg@south"], ["south/1.jpg", "south/2.jpg"], [-1, 1]),
        (["1.jpg@Dive 1", "1.jpg@Dive 2"], ["dive_02/1.jpg", "dive_01/1.jpg"], [1, 0]),
        (["1.jpg@a", "1.jpg@b"], ["1.jpg@b", "1.jpg@a"], [1, 0]),
        (["1.jpg@transect 7"], ["2021/may/1.jpg"], [0]),
        (["D:\\Survey\\dive1\\1.JPG"], ["/home/ann/dive2/1.jpg", "/home/ann/dive1/1.jpg"], [1]),
        (["https://example.org/dive1/full_res/1.jpg?key=a/b"], ["dive1/1.png", "dive2/1.png"], [0]),
        (["raw/1.jpg"], ["photos/1.jpg"], [0]),
        (["a/PR_20100604_231041_196.png"], ["b/PR_20100604_231041_196.jpg"], [0]),
        (["1.png", "1.jpg", ""], ["1.jpg", "1.png", ""], [1, 0, -1]),
        (["1_2/1.jpg"], ["12/1.jpg"], [-1]),
        (["a/b/1.jpg", "b/a/1.jpg"], ["b/a/1.jpg", "a/b/1.jpg"], [1, 0]),
    ],
)
def test_names_match_on_all_that_both_sides_give(names, candidates, expected):
    assert matched(names, candidates) == expected


@pytest.mark.parametrize(
    ("names", "candidates"),
    [
        (["1.jpg"], ["dive1/1.jpg", "dive2/1.jpg"]),
        (["1.jpg"], ["1.jpg", "dive2/1.jpg"]),
        (["dive1/1.jpg", "dive2/1.jpg"], ["1.jpg"]),
        (["1.jpg@a", "1.jpg@b"], ["1.jpg"]),
        (["1"], ["1.jpg", "1.png"]),
    ],
)
def test_a_tie_is_refused(names, candidates):
    with pytest.raises(GeoprepError, match=r"could be any of .*Name the dives"):
        matched(names, candidates)


def test_the_folder_that_was_searched_counts():
    files = [ImageName.of_file(Path("dive2/images/1.jpg"), Path("dive2/images"))]
    assert match_images([ImageName.of("dive1/1.jpg"), ImageName.of("dive2/1.jpg")], files, "") == [-1, 0]
    assert match_images([ImageName.of("dive1/1.jpg")], files, "") == [-1]


PHOTOS = st.lists(st.tuples(st.integers(1, 90), st.integers(1, 2)), unique=True, min_size=1, max_size=150)


@given(PHOTOS, PHOTOS, st.sampled_from(["dive{}/{}.jpg", "C:/old/dive{}/images/{}.png", "{1}.jpg@dive{0}"]))
def test_no_dive_gets_another_dives_image(rows, files, spelling):
    found = matched([spelling.format(*row) for row in rows], ["dive{}/{}.jpg".format(*file) for file in files])
    assert found == [files.index(row) if row in files else -1 for row in rows]
