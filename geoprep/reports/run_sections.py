"""What a report says about runs."""

import io
from pathlib import Path

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.reports import charts, gallery, model_charts
from geoprep.reports.content import Listing, Picture, Section, synthetic_notes
from geoprep.results import score_tables
from geoprep.results.metrics import Drivers, Metrics
from geoprep.results.run import RunFacts, read_history, read_metrics, read_run
from geoprep.runtime.errors import listing
from geoprep.runtime.json_files import read_json

_MOST_VALUES, _MOST_PREDICTORS = 4, 12


def run_sections(run: Path) -> list[Section]:
    facts, metrics = read_run(run), read_metrics(run)
    store, inputs = facts.store, [name for arrays in facts.model["normalisation"].values() for name in arrays]
    if facts.model.get("context"):
        inputs = [*(inputs if facts.steps else []), "context"]
    overview = [
        ["Recipe", "{name}: {summary}".format(**facts.recipe)],
        ["Store", f"{Path(store.path).name}: {store.samples:,} samples, {facts.labels:,} labels to learn from"],
        ["Inputs", listing(inputs)],
        ["Training", f"{facts.steps:,} steps on {facts.saw}; {facts.seconds:,.0f} s on {facts.device}"],
        ["Versions", listing(f"{name} {version}" for name, version in facts.versions.items())],
    ]
    sections = [Section(f"Run {run.resolve().name}", synthetic_notes(store.synthetic), [Listing(overview)])]
    sections[0].commands = facts.commands(run.resolve().name)
    if metrics:
        sections.append(scores(metrics))
    if metrics and (run / "examples.npz").exists():
        sections.append(_predictions(run, facts, metrics))
    if metrics and "drivers" in metrics:
        sections.append(_drivers(metrics["drivers"], facts))
    training = _training(run, Legend.from_json(facts.model["classes"]))
    return [*sections, training] if training.pictures else sections


def scores(metrics: Metrics, brief: bool = False) -> Section:
    header, rows = score_tables.score_table(metrics)
    section = Section(
        "Scores", [score_tables.verdict(metrics), *metrics["notes"], *score_tables.further_facts(metrics)]
    )
    section.tables.append(Listing(rows, header, score_tables.score_caption(metrics)))
    section.warnings = score_tables.lack_of_skill(metrics)
    header, rows = score_tables.value_table(metrics)
    if rows:
        section.tables.append(Listing(rows, header, "Each value's own scores."))
    if brief:
        return section
    if "per_class" in metrics["test"]:
        _add_class_scores(section, metrics)
    if "reliability" in metrics:
        curves, pooled = metrics["reliability"], "brier" in metrics["test"]
        quantity = "probability" if "accuracy" in metrics["test"] else "share" if pooled else "value"
        caption = "Reliability on the test set: estimates that can be taken at their word lie on the dashed line."
        for group in [curves] if pooled else ({name: curves[name]} for name in list(curves)[:_MOST_VALUES]):
            figure = model_charts.reliability(group, quantity if pooled else charts.short(next(iter(group))))
            section.pictures.append(Picture.of(figure, caption))
    if "distances" in metrics:
        percentiles = metrics["distances"]
        section.pictures.append(
            Picture.of(model_charts.distances(percentiles), model_charts.distance_caption(percentiles))
        )
    return section


def _drivers(drivers: Drivers, facts: RunFacts) -> Section:
    note = (
        "Each bar is the held-out skill that is lost when a predictor is shuffled among the tested samples. Like "
        "predictors stand in for each other, so a scale's are also shuffled together. None of this shows a cause."
    )
    section, foremost = (
        Section("What drives the map", [note]),
        dict(list(drivers["predictors"].items())[:_MOST_PREDICTORS]),
    )
    for losses, caption in (
        (drivers["groups"], "By scale."),
        (foremost, "The foremost predictors. Numbers are scales, in cells."),
    ):
        section.pictures.append(
            Picture.of(charts.grouped_bars(list(losses), {"": list(losses.values())}, "Skill lost"), caption)
        )
    legend = Legend.from_json(facts.model["classes"]) or Legend.of(facts.model["values"])
    if drivers["responses"]:
        quantity = "probability" if facts.model["classes"] else "share" if facts.model["shares"] else "value"
        figure = model_charts.responses(drivers["responses"], legend.names, legend.colors, quantity)
        section.pictures.append(Picture.of(figure, "The response to each predictor, with the others as they are."))
    return section


def _add_class_scores(section: Section, metrics: Metrics) -> None:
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
