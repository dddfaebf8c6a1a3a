"""Scoring takes far longer than training a tiny model, so most tests do less of it."""

from geoprep_models.evaluation import controls
from geoprep_models.heads import linear

LIGHT = {(controls, "_TREES"): 8, (controls, "_LABEL_SHARES"): (), (linear, "_PENALTIES"): (30.0,)}
FULL = {place: getattr(*place) for place in LIGHT}


def use(settings, assign=setattr):
    for place, value in settings.items():
        assign(*place, value)
