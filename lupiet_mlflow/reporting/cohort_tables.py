"""A cohort's profile as tables."""

from dataclasses import replace

from lupiet_mlflow.cohort.splits import SPLITS
from lupiet_mlflow.documents.flow import Unit
from lupiet_mlflow.reporting.profile import Profile
from lupiet_mlflow.reporting.tables import TextTable

MOST_CLASSES = 12


def cohort_tables(*profiles: Profile) -> list[TextTable]:
    """With several early windows, each table's title says whose cohort it describes."""
    if len(profiles) > 1:
        return [replace(t, title=f"{t.title}, at {p.windows[0].window}") for p in profiles for t in cohort_tables(p)]
    (profile,) = profiles
    # Whole charts have no teachers, and their classes are not the profile's.
    windowed = any(window.nothing_more is not None for window in profile.windows)
    return [_flow(profile), _classes(profile), _windows(profile)] if windowed else [_flow(profile)]


def _flow(profile: Profile) -> TextTable:
    kept: dict[Unit, int] = {"cases": sum(profile.cases.values()), "documents": profile.documents}
    rows = []
    for unit, count in kept.items():
        removed = profile.flow.removed[unit]
        left = count + sum(removed.values())
        rows.append([f"{unit} read", "", f"{left:,}"])
        for reason, gone in removed.items():
            left -= gone
            rows += [[f"  {reason}", f"{gone:,}", f"{left:,}"]] if gone else []
    early = f"{profile.before_start:,} documents are from before their case's start, and every window holds them."
    return TextTable("The cohort's flow", ["", "removed", "left"], rows, note=early if profile.before_start else "")


def _classes(profile: Profile) -> TextTable:
    totals, classes = profile.cases, list(profile.classes.items())
    rows = [
        ["cases", *(f"{totals[split]:,}" for split in SPLITS)],
        ["patients", *(f"{profile.people[split]:,}" for split in SPLITS)],
        *(
            [f"class {name}", *(f"{counts[s]:,} ({counts[s] / totals[s]:.0%})" for s in SPLITS)]
            for name, counts in classes[:MOST_CLASSES]
        ),
        ["early text also in training", "", *(f"{n:,}" for n in profile.same_early_text.values())],
        ["documents also in training", "", *(f"{n:,}" for n in profile.same_documents.values())],
    ]
    notes = {
        "rarer classes are in profile.json": len(classes[MOST_CLASSES:]),
        "classes do not occur in training": sum(not counts["train"] for _, counts in classes),
        "more cases have no label": totals["unlabelled"],
    }
    note = " ".join(f"{count:,} {text}." for text, count in notes.items() if count)
    return TextTable("Splits", ["", *SPLITS], rows, note=note)


def _windows(profile: Profile) -> TextTable:
    def share(value: float | None) -> str:
        return "" if value is None else f"{value:.0%}"

    header = ["window", "documents", "tokens", "median", "most", "cut", "nothing more", "past outcome"]
    rows = [
        [
            *(w.window, f"{w.documents:,.1f}", f"{w.tokens:,.0f}", f"{w.median_tokens:,.0f}"),
            *(f"{w.most_tokens:,}", f"{w.cases_cut:,}", share(w.nothing_more), share(w.past_outcome)),
        ]
        for w in profile.windows
    ]
    note = (
        "The last two columns are the cases in which a teacher sees nothing more than the student, "
        "and in which it reads past the outcome, if the data has an outcome_time."
    )
    return TextTable("Each case's text, by window", header, rows, note=note)
