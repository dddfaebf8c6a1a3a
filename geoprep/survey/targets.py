"""What a survey's samples are to teach: classes, values or shares of cover."""

from collections.abc import Sequence

import numpy as np

from geoprep.labels.class_maps import ClassMap
from geoprep.labels.columns import read_labels
from geoprep.labels.encoding import Labels
from geoprep.labels.value_columns import names_points, read_point_classes, read_shares, read_values
from geoprep.labels.values import Values
from geoprep.survey.columns import Columns, annotates_points
from geoprep.tables.table import Table

type Targets = Labels | Values


def read_targets(table: Table, columns: Columns, class_map: ClassMap | None) -> Targets:
    """One for each row."""
    if columns.kind == "label":
        return read_labels(table, columns.label, class_map)
    if columns.kind == "value":
        return read_values(table, columns.label)
    read = read_point_classes if counts_points(table, columns, class_map) else read_shares
    return read(table, columns.label, class_map)


def counts_points(table: Table, columns: Columns, class_map: ClassMap | None) -> bool:
    """Whether cover is to come from rows that each give the class of one point."""
    return columns.kind == "cover" and names_points(table, columns.label, class_map, annotates_points(table))


def is_empty(targets: Targets) -> bool:
    return bool(np.all(np.isnan(targets.amounts) if isinstance(targets, Values) else targets.codes < 0))


def concatenated(parts: Sequence[Targets]) -> Targets:
    """The parts are all of one kind."""
    values = [part for part in parts if isinstance(part, Values)]
    if values:
        return Values.concatenated(values)
    return Labels.concatenated([part for part in parts if isinstance(part, Labels)])
