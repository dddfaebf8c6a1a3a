"""What a report says about runs."""

import io
from pathlib import Path

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.reports import charts, gallery
from geoprep.reports.content import SYNTHETIC_NOTE, Listing, Picture, Section
from geoprep.results import score_tables
from geoprep.results.metrics import Metrics
from geoprep.results.run import RunFacts, read_history, read_metrics, read_run
from geoprep.runtime.errors import listing
from geoprep.runtime.json_files import read_json


def run_sections(run: Path) -> list[Section]:
    facts, metrics = read_run(run), read_metrics(run)
    store, inputs = facts.store, [name for arrays in facts.model["normalisation"].values() for name in arrays]
    overview = [
        ["Recipe", "{name}: {summary}".format(**facts.recipe)],
        ["Store", f"{Path(store.path).name}: {store.samples:,} samples, {facts.labels:,} labels to learn from"],
        ["Inputs", listing(inputs)],
        ["Training", f"{facts.steps:,} steps on {facts.saw}; {facts.seconds:,.0f} s on {facts.device}"],
    ]
    sections = [Section(f"Run {run.resolve().name}", [SYNTHETIC_NOTE] if store.synthetic else [], [Listing(overview)])]
    if metrics:
        sections.append(scores(metrics))
    if metrics and (run / "examples.npz").exists():
        sections.append(_predictions(run, facts, metrics))
    return [*sections, _training(run, Legend.from_json(facts.model["classes"]))]


def scores(metrics: Metrics, brief: bool = False) -> Section:
    header, rows = score_tables.score_table(metrics)
    section = Section(
        "Scores", [score_tables.verdict(metrics), *metrics["notes"], *score_tables.further_facts(metrics)]
    )
    section.tables.append(Listing(rows, header, score_tables.score_caption(metrics)))
    if brief:
        return section
    test = metrics["test"]
    figure, title = ("iou", "IoU") if "miou" in test else ("f1", "F1")
    methods = {metrics["recipe"]: test} | {score_tables.CONTROLS.get(k, k): v for k, v in metrics["controls"].items()}
    tested = [name for name, own in test["per_class"].items() if own["support"]]
    series = {method: [own["per_class"][name][figure] for name in tested] for method, own in methods.items()}
    by_class = [
        [name, f"{test['per_class'][name]['support']:,}", *(f"{values[row]:.2f}" for values in series.values())]
        for row, name in enumerate(tested)
    ]
    section.tables.append(Listing(by_class, ["Class", "Tested", *series], f"{title} of each class."))
    header, rows = score_tables.probe_table(metrics)
    section.tables += [Listing(rows, header, "The encoders' features, read in other ways.")] if rows else []
    matrix = charts.confusion_matrix(np.array(test["confusion"]), metrics["classes"])
    section.pictures.append(Picture.of(matrix, "Confusion on the test set, shaded by each row's share."))
    section.pictures.append(
        Picture.of(charts.grouped_bars(tested, series, title), f"{title} of each class, beside the controls.")
    )
    if len(metrics.get("label_curve", [])) > 1:
        section.pictures.append(
            Picture.of(charts.label_curve(metrics["label_curve"]), "Accuracy against the number of labels.")
        )
    return section


def _predictions(run: Path, facts: RunFacts, metrics: Metrics) -> Section:
    legend = Legend.from_json(facts.model["classes"])
    confusion = np.array(metrics["test"]["confusion"])
    with np.load(io.BytesIO((run / "examples.npz").read_bytes())) as tiles:
        rows = gallery.image_row(tiles["image"], facts.model["cell_metres"])
        rows |= {name.title(): gallery.class_colors(tiles[name], legend) for name in ("truth", "prediction")}
    shares = {
        name: (100 * confusion.sum(axis) / confusion.sum()).tolist() for name, axis in (("true", 1), ("predicted", 0))
    }
    pictures = [
        Picture.of(gallery.contact_sheet(rows, legend), "Random test samples. White is not labelled."),
        Picture.of(charts.grouped_bars(metrics["classes"], shares, "% of test pixels"), "True and predicted shares."),
    ]
    return Section("Predictions", pictures=pictures)


def _training(run: Path, legend: Legend) -> Section:
    section, history = Section("Training"), read_history(run)
    if history:
        section.pictures.append(Picture.of(charts.curves(history), "Training curves of the final model."))
    if (run / "embedding.json").exists():
        embedding = read_json(run / "embedding.json")
        figure, axes = charts.new_axes()
        charts.scatter(figure, axes, np.array(embedding["places"]), np.array(embedding["classes"]), legend)
        axes.set(xticks=[], yticks=[])
        section.pictures.append(Picture.of(figure, "The encoder's features: their first two principal components."))
    return section


def comparison(runs: list[Path]) -> Section:
    """One row for each scored run, with its strongest control."""
    scored = {run: metrics for run in runs if (metrics := read_metrics(run))}
    figures = [name for name in score_tables.FIGURES if any(name in metrics["test"] for metrics in scored.values())]
    rows = []
    for run, metrics in scored.items():
        test, last = metrics["test"], score_tables.figures_in(metrics)[-1]
        control = max(metrics["controls"].items(), key=lambda item: item[1][last], default=None)
        rows.append(
            [
                run.resolve().name,
                metrics["recipe"],
                f"{Path(metrics['store']).name}, {metrics['split']['by']}, {test['samples']:,}",
                *(score_tables.with_interval(test, figure) if figure in test else "" for figure in figures),
                f"{score_tables.CONTROLS.get(control[0], control[0])} {control[1][last]:.3f}" if control else "",
            ]
        )
    header = [
        "Run",
        "Recipe",
        "Store, split, tested",
        *(score_tables.FIGURES[name] for name in figures),
        "Strongest control",
    ]
    same = len({(row[2], str(metrics["split"])) for row, metrics in zip(rows, scored.values(), strict=True)}) <= 1
    notes = [] if same else ["These runs were not all tested on the same samples, so compare them with care."]
    return Section("Comparison", notes, [Listing(rows, header, "Controls are ranked by the last score.")])
