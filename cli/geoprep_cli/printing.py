"""Results on stdout, as text or as JSON."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from geoprep.results import area_tables, assessment_tables, score_tables
from geoprep.runtime.errors import listing, redacted


def show(command: str, result: Any, as_json: bool = False) -> None:
    """Print what the function behind a command returned."""
    if hasattr(result, "summary"):
        result = result.summary()
    if not isinstance(result, dict):
        result = {"type": "file", "path": redacted(str(result))}
    if as_json:
        print(json.dumps(result))
        return
    by_command = {"split": _split, "evaluate": _scores, "zoo": _facts, "sample": _sample, "assess": _assessment}
    by_type = {"store": _store, "file": _file, "run": _run, "map": _map, "plan": _plan, "dry run": _size}
    (by_command.get(command) or by_type.get(result["type"], _facts))(result)


def _table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    cells = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  " + "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:], strict=True)]))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_text(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return listing(map(_text, value), 100)
    return f"{value:.10g}" if isinstance(value, float) else "none" if value is None else str(value)


def _facts(facts: dict[str, Any]) -> None:
    width = max(map(len, facts))
    for name, value in facts.items():
        if name == "values":
            lines = [f"{column} = {_text(counts)}" for column, counts in value.items()]
        else:
            lines = [_text(band) for band in value] if name == "bands" else [_text(value)]
        for number, line in enumerate(lines):
            print(f"{'' if number else name:<{width}}  {line}")


def _file(facts: dict[str, Any]) -> None:
    print(f"Wrote {facts['path']}")


def _store(facts: dict[str, Any]) -> None:
    dropped = sum(facts["dropped"].values())
    synthetic = " (synthetic)" if facts["synthetic"] else ""
    kept = f"kept {facts['samples']:,} samples ({facts['labelled']:,} labelled)"
    print(f"{facts['path']}{synthetic}: {kept}, dropped {dropped:,}")
    for note in facts["notes"]:
        print(f"  {note}")
    if "checked" in facts:
        print("  Every chunk matches its checksum.")
    shapes = (f"{name} {' x '.join(map(str, shape[1:]))}" for name, shape in facts["arrays"].items() if len(shape) > 1)
    print(f"  Arrays: {listing(shapes)}. Bands: {listing(facts['band_texts'])}.")
    if facts["cell_metres"]:
        print("  Cells: {:.4g} x {:.4g} m,".format(*facts["cell_metres"]), (facts["crs"] or "no CRS")[:60])
    for title, counts in (("Class", facts["classes"]), ("Dropped", facts["dropped"]), ("Split", facts.get("split"))):
        if counts:
            print()
            _table([title, "Count"], list(counts.items()))
    if facts["values"]:
        print()
        _values(facts["values"], facts["shares"])


def _values(values: dict[str, dict[str, Any]], shares: bool) -> None:
    def shown(figure: float | None) -> str:
        return "" if figure is None else f"{figure:.1%}" if shares else f"{figure:.5g}"

    rows = [[name, of["count"], *(shown(of[key]) for key in ("min", "mean", "max"))] for name, of in values.items()]
    _table(["Cover" if shares else "Value", "Count", "Least", "Mean", "Most"], rows)


def _split(facts: dict[str, Any]) -> None:
    blocks = f", blocks of {facts['block_size']:,.0f} m" if "block_size" in facts else ""
    print(f"Split by {facts['by']}{blocks}")
    parts = facts["parts"].values()
    rows = [[name, *(part["classes"][name] for part in parts)] for name in next(iter(parts))["classes"]]
    rows.append(["All samples", *(part["samples"] for part in parts)])
    if "training_labels" in facts:
        rows.append(["Labels left to train on", *facts["training_labels"]])
    _table(["", *facts["parts"]], rows)


def _scores(metrics: Any) -> None:
    _lines(score_tables.lack_of_skill(metrics))
    _table(*score_tables.score_table(metrics))
    synthetic = ["The data is synthetic."] if metrics["synthetic"] else []
    print(
        "\n".join([score_tables.score_caption(metrics), score_tables.verdict(metrics), *metrics["notes"], *synthetic])
    )
    for header, rows in (score_tables.value_table(metrics), score_tables.probe_table(metrics)):
        if rows:
            print()
            _table(header, rows)
    _lines(score_tables.further_facts(metrics))


def _lines(lines: Sequence[str]) -> None:
    for line in lines:
        print(line)


def _run(facts: dict[str, Any]) -> None:
    _lines(score_tables.lack_of_skill(facts["metrics"]))
    steps = f"{facts['steps']:,} steps" if facts["steps"] else "fitted"
    effort = f"{steps} in {facts['seconds']:,.0f} s on {facts['device']}"
    print(f"{facts['path']}: {facts['recipe']['name']}, {effort}")
    metrics = facts["metrics"]
    if metrics:
        figures = score_tables.figures_in(metrics)
        print("Test: " + listing(f"{score_tables.FIGURES[name]} {metrics['test'][name]:.3f}" for name in figures) + ".")
    print(score_tables.verdict(metrics) if metrics else "The store has no labels, so nothing was scored.")
    if "checked" in facts:
        print("Every file of tensors matches its checksum.")


def _map(facts: dict[str, Any]) -> None:
    _lines(facts["warnings"])
    cells = "{:,} x {:,} cells of {:.4g} x {:.4g} m".format(facts["width"], facts["height"], *facts["cell_metres"])
    print(f"{facts['path']}{' (synthetic)' if facts['synthetic'] else ''}: {cells}")
    _table(*area_tables.area_table(facts))
    _lines(area_tables.extent_notes(facts))
    print(f"Beside it: {listing(Path(path).name for path in facts['files'].values())}")


def _sample(facts: dict[str, Any]) -> None:
    rows = [[name, f"{own['hectares']:,.1f}", own["points"]] for name, own in facts["strata"].items()]
    _table(["Stratum", "Hectares", "Points"], rows)
    print(f"Wrote {facts['count']:,} points to {listing(facts['files'])}. Fill in the column reference, for assess.")


def _assessment(facts: dict[str, Any]) -> None:
    for name, findings in ((facts["map"], facts), *((f"\nZone {name}", zone) for name, zone in facts["zones"].items())):
        print(f"{name}: {assessment_tables.headline(findings)}")
        _table(*assessment_tables.table(findings))
    _lines(assessment_tables.notes(facts))


def _plan(facts: dict[str, Any]) -> None:
    print("{transects} transects: {survey_km:.2f} km of survey and {transit_km:.2f} km of transit.".format(**facts))
    print("It takes {hours:.1f} h, and its least depth is {least_depth_m:g} m.".format(**facts))
    if facts["share_cut_off"] >= 0.01:
        print(f"No safe route on this raster leads from the start to {facts['share_cut_off']:.0%} of its water.")
    print(f"Wrote {listing(facts['files'])}")


def _size(facts: dict[str, Any]) -> None:
    print(
        f"{facts['count']:,} {facts['unit']}, {facts['bytes'] / 1e6:,.1f} MB before compression. Nothing was written."
    )
