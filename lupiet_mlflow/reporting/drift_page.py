"""What `monitor` found, as a page."""

from collections.abc import Sequence

from lupiet_mlflow.monitoring.drift import Drift
from lupiet_mlflow.reporting.page import Page, Section
from lupiet_mlflow.reporting.tables import TextTable

_LEFT_OUT = "they had ended within their window, were still in it, or are not in the table of cases"


def drift_table(checks: Sequence[Drift]) -> TextTable:
    rows = [
        [own.name + (": DRIFTED" if own.drifted else ""), own.condition, f"{own.training:.0%}", f"{own.now:.0%}"]
        for own in checks
    ]
    return TextTable(
        "Each check, with the share of cases that changed most",
        ["check", "cases with", "in training", "now"],
        rows,
        labels=2,
        bold=[number for number, own in enumerate(checks) if own.drifted],
    )


def drift_page(uri: str, checks: Sequence[Drift], cases: int, left_out: int) -> Page:
    drifted = [own.name for own in checks if own.drifted]
    advice = "Check the export first. If it is right, label some new cases and run `evaluate`."
    return Page(
        title=f"Monitoring {uri}",
        verdict=f"Drift in {', '.join(drifted)}." if drifted else "No drift was found.",
        good_news=not drifted,
        findings=[
            f"{cases:,} cases were compared with those that {uri} was trained on."
            + (f" {left_out:,} more were left out: {_LEFT_OUT}." if left_out else ""),
            *([advice] if drifted else []),
        ],
        about="Without labels, this shows whether cases have changed, and not whether the model is still right.",
        sections=[Section("Checks", [drift_table(checks)])],
    )
