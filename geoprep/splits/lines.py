"""Cut survey tracks into straight lines."""

import numpy as np

from geoprep.splits.layout import Layout


def survey_lines(layout: Layout, groups: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The line of each sample. A line ends at a turn, a jump or a new group; samples off any track get -1."""
    lines = np.full(len(layout), -1)
    on_track = np.flatnonzero(rows >= 0)
    order = on_track[np.lexsort((rows[on_track], groups[on_track]))]
    if len(order) < 2:
        return lines
    places, footprint = layout.places[order], float(layout.reach.max())
    steps = np.hypot(*np.diff(places, axis=0).T)
    breaks = np.flatnonzero((steps > max(5 * np.median(steps), footprint)) | (np.diff(groups[order]) != 0)) + 1
    starts = np.zeros(len(order), bool)
    pending = list(zip([0, *breaks], [*breaks, len(order)], strict=True))
    while pending:  # Douglas-Peucker
        start, stop = pending.pop()
        starts[start] = True
        strays = _distance_from_chord(places[start:stop])
        if strays.max() > footprint / 4:
            turn = start + int(strays.argmax())
            pending += [(start, turn), (turn, stop)]
    lines[order] = np.cumsum(starts) - 1
    return lines


def _distance_from_chord(track: np.ndarray) -> np.ndarray:
    offsets, chord = track - track[0], track[-1] - track[0]
    along = np.clip(offsets @ chord / max(chord @ chord, 1e-12), 0, 1)
    return np.hypot(*(offsets - along[:, None] * chord).T)
