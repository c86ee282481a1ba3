"""How well each feature predicts the outcome by itself, so that one which gives it away is seen."""

import numpy as np
from scipy.special import softmax

from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.models.logistic import LogisticRegression
from lupiet_mlflow.reporting.record import ColumnRecord
from lupiet_mlflow.text.feature_reader import FeatureReader
from lupiet_mlflow.workflows.study.inputs import StudyInputs

FOLDS = 5


def feature_scores(inputs: StudyInputs) -> list[ColumnRecord]:
    """No test case is used, since a reader will act on them."""
    if not isinstance(reader := inputs.readers.get("features"), FeatureReader):
        return []
    task = inputs.task.pooled
    rows, records = task.rows["train"], []
    labels, folds = task.labels[rows], task.folds(rows, FOLDS)[rows]
    for feature in reader.features:
        values = inputs.data.cases[feature.role].gather(rows)
        columns, logits = feature.columns(values).astype(np.float32), np.zeros((len(rows), task.outputs))
        for held_out in (folds == fold for fold in np.unique(folds)):
            (regression := LogisticRegression([columns], np.eye(task.outputs)[labels] * ~held_out[:, None])).fit(c=1)
            logits[held_out] = columns[held_out] @ regression.solution[0]
        records.append(
            ColumnRecord(
                name=inputs.data.manifest.layout.columns[feature.role],
                kind="category" if feature.categories else "number",
                missing=values.null_count() / len(rows),
                auroc=measure("auroc", labels, softmax(logits, axis=1), 0.5),
            )
        )
    return sorted(records, key=lambda record: -record.auroc)
