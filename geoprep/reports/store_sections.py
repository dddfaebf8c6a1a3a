"""What a report says about a store."""

from pathlib import Path

import numpy as np

from geoprep.labels.legend import Legend
from geoprep.reports import charts, gallery, model_charts
from geoprep.reports.content import Listing, Picture, Section, synthetic_notes
from geoprep.runtime.command_lines import command_line
from geoprep.runtime.errors import listing
from geoprep.splits.distances import distance_profile
from geoprep.splits.saved import Split
from geoprep.splits.strata import strata_of
from geoprep.store.reader import Store
from geoprep.store.schema import TEST, TRAIN

_MOST_POINTS, _MOST_PIXELS = 40_000, 20_000_000
_QUARTER_COLORS = ["#440154", "#31688e", "#35b779", "#fde725"]
_ROLES = Legend.of(["train", "validation", "test"], colors=["#0072b2", "#f0e442", "#d55e00"])
_ROLE_COLORS = dict(zip(_ROLES.names, _ROLES.colors, strict=True)) | {"buffer": charts.UNLABELLED_COLOR}


def store_sections(store: Store) -> list[Section]:
    split = Split.read(store) if "split" in store else None
    sections = [_overview(store), _maps(store, split), _classes(store, split), _gallery(store), _drops(store)]
    return [section for section in sections if section.pictures or section.tables or section.notes]


def _overview(store: Store) -> Section:
    header = store.header
    facts: list[list[object]] = [
        ["Samples", f"{len(store):,}, of which {store.labelled().sum():,} are labelled"],
        ["Arrays", listing(store.names)],
        ["Bands", listing(header.band_info)],
        ["Sources", listing((Path(source).name for source in header.sources), 8)],
    ]
    if header.cell_metres:
        facts.append(["Cell size", "{:.4g} x {:.4g} m".format(*header.cell_metres)])
        facts.append(["CRS", charts.short(header.crs or "none", 60)])
    commands = [command_line(header.kind, header.options | {"out": store.path.name})]
    return Section(
        f"Store {store.path.name}",
        [*synthetic_notes(header.synthetic), *header.notes],
        [Listing(facts)],
        commands=commands,
    )


def _maps(store: Store, split: Split | None) -> Section:
    section = Section("Where the samples are")
    if "x" not in store:
        return section
    from geoprep.reports.basemap import Basemap

    basemap = Basemap.around(store)
    if basemap.shade is None:
        section.notes.append("The source rasters were not found, so the maps have no hillshade.")
    shown = np.random.default_rng(0).permutation(len(store))[:_MOST_POINTS]
    places, legend = np.column_stack([store["x"], store["y"]])[shown], store.header.classes
    layers = [("By class.", legend.indices(store["label"]), legend, "unlabelled")]
    if store.header.values:
        quarters = Legend.of(["lowest quarter", "second", "third", "highest quarter"], colors=_QUARTER_COLORS)
        legend = Legend.of(store.header.values) if store.header.shares else quarters
        caption = "By the largest share." if store.header.shares else f"By {store.header.values[0]}."
        layers = [(caption, strata_of(store), legend, "unlabelled")]
    if split and split.fold is not None:
        folds = Legend.of([f"fold {fold}" for fold in range(split.fold.max() + 1)])
        layers.append((f"By fold (split by {split.settings.by}).", split.fold, folds, ""))
    elif split:
        layers.append((f"By role (split by {split.settings.by}).", split.roles, _ROLES, "buffer"))
    for caption, indices, key, rest in layers:
        figure, axes = basemap.axes()
        drawn = store.labelled()[shown] | (key is legend or not len(legend))  # roles matter where there are labels
        charts.scatter(figure, axes, places[drawn], indices[shown][drawn], key, rest)
        section.pictures.append(Picture.of(figure, caption))
    if split and store.header.kind == "patches" and (labelled := store.labelled()).any():
        folds_of_labels = [
            [np.flatnonzero(labelled & (roles == role)) for role in (TRAIN, TEST)] for roles in split.each_fold(store)
        ]
        percentiles = distance_profile(store, [(known, tested) for known, tested in folds_of_labels])
        section.pictures.append(
            Picture.of(model_charts.distances(percentiles), model_charts.distance_caption(percentiles))
        )
    return section


def _classes(store: Store, split: Split | None) -> Section:
    section, legend = Section("Classes"), store.header.classes
    if store.header.tags:
        counts = zip(store.header.tags, (store["tags"] == 1).sum(axis=0), strict=True)
        section.tables.append(Listing([[name, f"{count:,}"] for name, count in counts], ["Tag", "Images"]))
    if store.header.values:
        facts = store.summary()["values"].items()
        figures = [
            [name, f"{own['count']:,}", *(f"{own[key]:.4g}" for key in ("min", "mean", "max"))]
            for name, own in facts
            if own["count"]
        ]
        return Section("Values", tables=[Listing(figures, ["Value", "Count", "Least", "Mean", "Most"])])
    if not len(legend):
        return section
    totals = legend.counts(store["label"])
    parts = {name: part["classes"] for name, part in split.summary(store)["parts"].items()} if split else {}
    rows = [[name, f"{total:,}", *(f"{part[name]:,}" for part in parts.values())] for name, total in totals.items()]
    section.tables.append(
        Listing(rows, ["Class", "All", *parts], "Samples by majority class." if "mask" in store else "")
    )
    if "mask" in store:
        section.pictures.append(_pixel_shares(store, split))
        return section
    series = {name: list(counts.values()) for name, counts in (parts or {"all": totals}).items()}
    section.pictures.append(
        Picture.of(charts.grouped_bars(legend.names, series, "Samples", _ROLE_COLORS), "Samples of each class.")
    )
    return section


def _pixel_shares(store: Store, split: Split | None) -> Picture:
    masks, legend = store.array("mask"), store.header.classes
    parts = {name: np.flatnonzero(split.roles == code) for code, name in enumerate(_ROLES.names)} if split else {}
    series = {}
    for name, samples in (parts or {"all": np.arange(len(store))}).items():
        some = np.random.default_rng(0).permutation(samples)[: max(1, _MOST_PIXELS // masks.sample_bytes)]
        counts = np.array(list(legend.counts(masks.read(some)).values()))
        series[name] = (100 * counts / max(counts.sum(), 1)).tolist()
    return Picture.of(
        charts.grouped_bars(legend.names, series, "% of pixels", _ROLE_COLORS), "Each class's share of the pixels."
    )


def _gallery(store: Store) -> Section:
    section = Section("Examples")
    chosen = gallery.examples(store, np.arange(len(store)))
    for shape in {shape.scale: shape for shape in store.patch_shapes}.values():
        rows = {name: gallery.relief_colors(store.array(shape.name).read(samples)) for name, samples in chosen.items()}
        caption = f"Random {shape.name} of each class, each on its own colour scale. Yellow is high; grey is no data."
        section.pictures.append(Picture.of(gallery.contact_sheet(rows), caption))
    camera = "photo" if "photo" in store else "image" if store.header.kind == "images" and "mask" not in store else None
    if camera:
        with_photo = np.flatnonzero(store["has_photo"]) if "has_photo" in store else np.arange(len(store))
        rows = {
            name: gallery.photo_colors(store.array(camera).read(samples))
            for name, samples in gallery.examples(store, with_photo).items()
        }
        section.pictures += [Picture.of(gallery.contact_sheet(rows), "Random photos of each class.")] if rows else []
    if "image" in store and not camera:
        samples = np.stack([np.resize(samples, 12) for samples in chosen.values()], axis=1).ravel()
        samples, legend = np.array(list(dict.fromkeys(samples))[:8]), store.header.classes
        rows = gallery.image_row(store.array("image").read(samples), store.header.cell_metres)
        if "mask" in store:
            rows["Mask"] = gallery.class_colors(legend.indices(store.array("mask").read(samples)), legend)
        section.pictures.append(
            Picture.of(gallery.contact_sheet(rows, legend), "Samples of different majority classes.")
        )
    return section


def _drops(store: Store) -> Section:
    if not store.header.dropped:
        return Section("Dropped", ["Nothing was dropped."])
    dropped = store.dropped()
    rows = [
        [reason, f"{count:,}", listing(dropped["id"][dropped["reason"] == reason], 4)]
        for reason, count in store.header.dropped.items()
    ]
    return Section("Dropped", tables=[Listing(rows, ["Reason", "Count", "Ids"], "geoprep export lists every one.")])
