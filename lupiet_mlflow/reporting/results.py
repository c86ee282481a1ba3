"""The paper's table: mean (std) over seeds, for each arm."""

import polars as pl

from lupiet_mlflow.reporting.record import ArmRecord, StudyRecord
from lupiet_mlflow.reporting.tables import TextTable

NAMES = {
    "auroc": "AUROC",
    "aupr": "AUPR",
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "brier": "Brier",
    "macro_precision": "macro P",
    "macro_recall": "macro R",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "ppv": "PPV",
    "npv": "NPV",
    "alert_rate": "alert rate",
    "net_benefit": "net benefit",
    "net_benefit_gain": "net benefit over alerting on all or none",
    "calibration_slope": "calibration slope",
    "calibration_intercept": "calibration intercept",
}
_NETWORKS = {
    "linear": "logistic regression",
    "linear_over_time": "logistic regression whose weights change with time",
    "multirescnn": "MultiResCNN",
    "document_lstm": "an LSTM over document vectors",
    "transformer": "a fine-tuned transformer",
    "cnn": "a CNN",
    "dan": "a deep averaging network",
    "hybrid": "logistic regression with a small CNN",
}
SYNTHETIC = "The data is synthetic: these figures show the tool at work, and are no evidence for any method."


def describe_network(kind: str, seeds: int) -> str:
    return _NETWORKS.get(kind, kind) + (f", {seeds} seeds together" if seeds > 1 else "")


def results_frame(study: StudyRecord) -> pl.DataFrame:
    rows = [
        {
            "arm": arm.name,
            "method": arm.method,
            "window": arm.window,
            "teacher_window": ", ".join(arm.teacher_windows) or None,
            "train_fraction": arm.fraction,
            "seeds": len(arm.seed_runs),
            "challenger": arm.name in study.winners.values(),
            **{name: round(arm.metrics[name], 6) for name in sorted(arm.metrics)},
            "run_id": arm.run_id,
            **({"data": "synthetic"} if study.synthetic else {}),
        }
        for arm in study.arms
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def results_table(study: StudyRecord, *, ensembles: bool = True) -> TextTable:
    trained = sum(counts["train"] > 0 for counts in study.profile.classes.values())
    papers = ("auroc", "aupr") if trained == 2 else ("accuracy", "macro_f1")
    shown = dict.fromkeys([*papers, study.metric])
    has_seeds = any(len(arm.seed_runs) > 1 for arm in study.arms)
    if ensembles and not has_seeds:
        del shown[study.metric]  # Its one seed is its ensemble.
    columns = {f"{'mean ' * has_seeds}test {NAMES[name]}": f"test/{name}" for name in shown}
    if study.folds:
        columns[f"CV {NAMES[study.metric]}"] = f"cross_validation/{study.metric}"
    splits = ("test", "validation") if ensembles else ()
    rows = [
        [
            arm.name + (" †" if arm.folds else "") + (" *" if arm.name in study.winners.values() else ""),
            arm.window,
            *(f"{arm.metrics[f'{split}/{study.metric}_ensemble']:.3f}" for split in splits),
            *(_mean_and_spread(arm, metric) for metric in columns.values()),
        ]
        for arm in study.arms
    ]
    notes = [
        "The first two figures are of an arm's seeds together, as they would be served."
        if ensembles and has_seeds
        else "",
        "The means are over single seeds, with their standard deviation." if has_seeds else "",
        f"CV is the mean over {study.folds} folds." if study.folds else "",
        "† is cross-validated on all training and validation cases, and then trained on them all."
        if any(arm.folds for arm in study.arms)
        else "",
        "* is registered." if study.winners else "",
        SYNTHETIC if study.synthetic else "",
    ]
    return TextTable(
        f"Results of {study.name}" + (" (synthetic data)" if study.synthetic else ""),
        ["arm", "window", *(f"{split} {NAMES[study.metric]}" for split in splits), *columns],
        rows,
        labels=2,
        bold=[n for n, arm in enumerate(study.arms) if arm.name in study.winners.values()],
        note=" ".join(filter(None, notes)),
    )


def _mean_and_spread(arm: ArmRecord, metric: str) -> str:
    if metric not in arm.metrics:
        return ""
    spread = f" ({arm.metrics[f'{metric}_std']:.3f})"
    single = len(arm.seed_runs) <= 1 and metric.startswith("test/")
    return f"{arm.metrics[metric]:.3f}" + ("" if single else spread)
