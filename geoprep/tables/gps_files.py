"""GPX and KML, for plotters and phones. Each table has the columns name, note, longitude and latitude."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

import pandas as pd


def write_gpx(path: Path, points: pd.DataFrame, as_route: bool) -> None:
    root = Element("gpx", version="1.1", creator="geoprep", xmlns="http://www.topografix.com/GPX/1/1")

    def add(parent: Element, tag: str) -> None:
        for point in points.itertuples():
            element = SubElement(parent, tag, lat=f"{point.latitude:.8f}", lon=f"{point.longitude:.8f}")
            SubElement(element, "name").text = str(point.name)
            SubElement(element, "desc").text = str(point.note)

    add(root, "wpt")
    if as_route:
        add(SubElement(root, "rte"), "rtept")
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def write_kml(path: Path, points: pd.DataFrame) -> None:
    """A route, and its waypoints."""
    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = SubElement(root, "Document")
    places = [f"{point.longitude:.8f},{point.latitude:.8f}" for point in points.itertuples()]
    shapes = [("Route", "", "LineString", " ".join(places))]
    shapes += [
        (name, note, "Point", place) for name, note, place in zip(points["name"], points["note"], places, strict=True)
    ]
    for name, note, kind, coordinates in shapes:
        mark = SubElement(document, "Placemark")
        SubElement(mark, "name").text, SubElement(mark, "description").text = name, note
        SubElement(SubElement(mark, kind), "coordinates").text = coordinates
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
