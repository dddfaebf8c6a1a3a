from pathlib import Path

from geoprep.runtime.parts import split_part


def test_a_name_is_split_off_only_after_a_file():
    Path("a.gpkg").touch()
    assert split_part(Path("a.gpkg:drops 10:30")) == ("a.gpkg", "drops 10:30")
    assert split_part("s3://box/a.gpkg:drops") == ("s3://box/a.gpkg", "drops")
    for whole in ("a.gpkg", "b.gpkg:drops", "netcdf:a.gpkg:z", r"C:\a.gpkg", "http://a.org:80/a.csv?t=1.5:3", 7):
        assert split_part(whole) == (whole, None)
