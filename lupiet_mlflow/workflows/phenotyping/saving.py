"""Registering the classifiers of the feature set that won."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file

from lupiet_mlflow import cache
from lupiet_mlflow.cohort.phenotypes import Label
from lupiet_mlflow.evaluation.evidence import LabelEvidence
from lupiet_mlflow.inference.fingerprints import TRAINED_ON, fingerprints_of
from lupiet_mlflow.inference.phenotyper import LabelSpec, PhenotyperSpec
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.methods.phenotyping import FeatureSet, Fitted
from lupiet_mlflow.reporting.card import phenotype_card
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.workflows.phenotyping.features import ChartFeatures


def register_phenotypes(
    run: Run,
    features: ChartFeatures,
    winner: FeatureSet,
    labels: Sequence[Label],
    fits: Sequence[Fitted],
    training: np.ndarray,
    evidence: LabelEvidence,
) -> str:
    data, (reader, bag, bag_block) = features.words.data, features.bag(training)
    encoder = features.encoders[winner.encoder] if winner.encoder else None
    blocks = ({"bag": bag_block} if winner.bag else {}) | (
        {"encoder": features.dense(winner, training)} if encoder else {}
    )
    weights = dict(bag.state_dict()) if winner.bag else {}
    for number, fit in enumerate(fits):
        assert fit.machine
        parts = {part: block.weights(fit.machine.rows, fit.machine.duals) for part, block in blocks.items()}
        weights |= {f"{number}.{part}": torch.from_numpy(w).contiguous() for part, (w, _) in parts.items()}
        weights[f"{number}.bias"] = torch.from_numpy(fit.machine.bias + sum(bias for _, bias in parts.values()))

    readers = [*[reader] * winner.bag, *([encoder.reader] if encoder else [])]
    spec = PhenotyperSpec(
        layout=request_layout(data.manifest.layout, concepts=any(r.needs_concepts for r in readers)),
        labels=tuple(
            LabelSpec(name=label.name, classes=label.classes, calibration=fit.calibration, threshold=fit.threshold)
            for label, fit in zip(labels, fits, strict=True)
        ),
        bag=reader.unit if winner.bag else None,
        layer=winner.layer,
    )

    def fill(folder: Path) -> None:
        spec.save(folder)
        save_file(weights, folder / "classifiers.safetensors")
        if winner.bag:
            reader.save(folder)
        if encoder:
            encoder.save(folder / "encoder")
        built_on = [encoder.folder] if encoder else []
        np.save(folder / TRAINED_ON, fingerprints_of(data, features.rows[training], built_on))
        evidence.save(folder, data.manifest.digest)

    registered = RegisteredModel(run.client, features.settings.name)
    scoring = features.settings.folds, features.settings.repeats
    key = cache.key(data.manifest.digest, encoder and encoder.key, scoring, cache.code_key())
    tags = {"lupiet.features": winner.features, "lupiet.layer": winner.layer}
    version = registered.publish(
        run, spec, key, fill, tags, lambda: phenotype_card(winner.name, data.manifest, evidence)
    )
    return registered.challenge(version)
