"""A study's report."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.evaluation.intervals import Resampled
from lupiet_mlflow.evaluation.metrics import decide, measure
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.reporting import figures
from lupiet_mlflow.reporting.cohort_tables import cohort_tables
from lupiet_mlflow.reporting.page import Page, Section
from lupiet_mlflow.reporting.record import ArmRecord, SearchRecord, StudyRecord
from lupiet_mlflow.reporting.results import NAMES, SYNTHETIC, results_table
from lupiet_mlflow.reporting.surface import surface
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.reporting.verdict import Verdict

MOST_SUBGROUPS = 30
_OF_MANY_CLASSES = " The first two curves pool each class against the rest; calibration is of the likeliest."


def study_page(study: StudyRecord, seeds: Mapping[str, Sequence[Predictions]]) -> Page:
    verdicts = [Verdict(study, seeds, window) for window in study.winners or [study.arms[0].window]]
    first, profile = verdicts[0], study.profile
    shown = [first.best, first.candidate, *first.references.values(), *first.teachers[-1:]]
    ensembles = {arm.name: Predictions.average(seeds[arm.name]) for arm in shown if arm}
    binary = ensembles[first.best.name].probabilities.shape[1] == 2
    return Page(
        title=study.name + (" (synthetic data)" if study.synthetic else ""),
        about=(
            f"Window {first.window}. {profile.cases['train']:,} training, "
            f"{profile.cases['validation']:,} validation and "
            f"{profile.cases['test']:,} test cases. "
            + (f"The positive class is “{study.classes[1]}”. " if binary else f"{len(study.classes)} classes. ")
            + f"Data digest {study.data_digest}."
        ),
        verdict=("Synthetic data. " if study.synthetic else "") + first.headline(),
        good_news=first.later_text_helped,
        findings=[
            *first.findings(),
            *(f"At {v.window}: {v.headline()} {' '.join(v.findings())}" for v in verdicts[1:]),
        ],
        cautions=[
            *([SYNTHETIC] if study.synthetic else []),
            *dict.fromkeys(note for verdict in verdicts for note in verdict.cautions()),
        ],
        sections=[
            Section(
                "Gains over the baseline",
                "Each arm's ensemble against the baseline's, on the test cases. The 95% intervals are paired, resample "
                "patients and seeds, and hold for all the arms together. Teachers, in grey, cannot be deployed early.",
                figures=[figure for verdict in verdicts if (figure := _forest(verdict))],
            ),
            Section("Every arm", tables=[results_table(study)]),
            Section(
                "On the test cases",
                "Ensembles, calibrated on validation." + ("" if binary else _OF_MANY_CLASSES),
                figures=[figures.curves({name: ensemble.of("test") for name, ensemble in ensembles.items()})],
                tables=[_at_threshold(ensembles)] if binary else [],
            ),
            Section("Features", tables=_features(study)),
            Section("By subgroup", tables=_subgroups(study, ensembles)),
            Section(
                "Learning curves",
                "Mean and standard deviation over seeds.",
                figures=_learning_curves(study, first.window),
            ),
            Section(
                "By window",
                "Mean and standard deviation over seeds. Each early window is scored on the cases that are at risk "
                f"when it closes, and the teachers on those of {first.window}.",
                figures=_by_window(study),
            ),
            search_section(study.searches),
            Section("The cohort", tables=cohort_tables(profile, *study.further_profiles)),
        ],
    )


def search_section(searches: Sequence[SearchRecord]) -> Section:
    def setting(search: SearchRecord, name: str, value: object) -> list[str]:
        share = search.importances.get(name)
        return [
            search.name,
            name,
            f"{value:.3g}" if isinstance(value, float) else str(value),
            "" if share is None else f"{share:.0%}",
        ]

    rows = [setting(s, *pair) for s in searches for pair in s.trials[s.best].point.items()]
    return Section(
        "Searches",
        "Trials are scored on validation alone. A pruned trial shows its best score before it was stopped.",
        figures=[figure for search in searches if (figure := surface(search))],
        tables=[TextTable("The chosen settings", ["search", "setting", "value", "importance"], rows, labels=2)]
        if rows
        else [],
    )


def _forest(verdict: Verdict) -> str | None:
    baseline = verdict.references.get("baseline")
    others = [arm for arm in (*verdict.arms, *verdict.teachers) if arm != baseline]
    if not (baseline and others):
        return None
    label = f"gain in test {NAMES[verdict.study.metric]} over the baseline at {verdict.window}"
    return figures.forest({arm.name: verdict.gain(arm, baseline) for arm in others}, verdict.best.name, label)


def _at_threshold(ensembles: Mapping[str, Predictions]) -> TextTable:
    rows = []
    for name, ensemble in ensembles.items():
        labels, probabilities = ensemble.of("test")
        truth, called = labels == 1, decide(probabilities, ensemble.threshold) == 1
        pairs = (called, truth), (~called, ~truth), (truth, called), (~truth, ~called)
        rates = [
            f"{hits[among].mean():.3f} ({hits[among].sum()}/{among.sum()})" if among.any() else ""
            for hits, among in pairs
        ]
        rows.append([name, f"{ensemble.threshold:.3f}", *rates])
    header = ["arm", "threshold", "sensitivity", "specificity", "PPV", "NPV"]
    return TextTable("At the threshold with the best macro F1 on validation", header, rows)


def _features(study: StudyRecord) -> list[TextTable]:
    rows = [[own.name, own.kind, f"{own.missing:.0%}", f"{own.auroc:.3f}"] for own in study.features]
    note = "Out of fold, on the training and validation cases. A feature that gives the outcome away scores near 1."
    header = ["feature", "read as a", "missing", "AUROC"]
    return [TextTable("Each feature by itself", header, rows, labels=2, note=note)] if rows else []


def _subgroups(study: StudyRecord, ensembles: Mapping[str, Predictions]) -> list[TextTable]:
    cases = next(iter(ensembles.values())).cases.filter(split="test")
    if "subgroup" not in cases.columns:
        return []

    def score(ensemble: Predictions, members: np.ndarray) -> str:
        labels, probabilities = (part[members] for part in ensemble.of("test"))
        found = Resampled.of(
            study.metric,
            lambda keep: measure(study.metric, labels[keep], probabilities[keep], ensemble.threshold),
            cases["group"].to_numpy()[members],
        ).interval()
        return f"{found:.3f}" if np.isfinite(found.value) else "one class only"

    shown = dict(list(ensembles.items())[:3])
    sizes = cases["subgroup"].value_counts().sort("count", "subgroup", descending=[True, False]).head(MOST_SUBGROUPS)
    rows = [
        [name, f"{count:,}", *(score(e, (cases["subgroup"] == name).to_numpy()) for e in shown.values())]
        for name, count in sizes.iter_rows()
    ]
    note = "Values that fewer than five patients have are counted as “other”."
    return [TextTable(f"Test {NAMES[study.metric]} (95% interval)", ["subgroup", "cases", *shown], rows, note=note)]


def _learning_curves(study: StudyRecord, window: str) -> list[str]:
    if all(arm.fraction == 1 for arm in study.arms):
        return []
    series = defaultdict(list)
    for arm in study.arms:
        if arm.window == window:
            series[arm.family].append(_point(study, arm, arm.fraction))
    return [figures.lines(series, "share of the training cases", f"test {NAMES[study.metric]}")]


def _by_window(study: StudyRecord) -> list[str]:
    windows = sorted({arm.window for arm in study.arms}, key=lambda window: parse_window(window).size)
    series = defaultdict(list)
    for arm in study.arms:
        if arm.fraction == 1 and (arm.method != "teacher" or arm.cohort == study.arms[0].cohort):
            name = "baseline, then teachers" if arm.method in ("baseline", "teacher") else arm.family
            series[name].append(_point(study, arm, windows.index(arm.window)))
    return [figures.lines(series, "window", f"test {NAMES[study.metric]}", windows)] if len(windows) > 1 else []


def _point(study: StudyRecord, arm: ArmRecord, x: float) -> figures.Point:
    return x, arm.metrics[f"test/{study.metric}"], arm.metrics[f"test/{study.metric}_std"]
