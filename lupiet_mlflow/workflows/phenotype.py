"""`phenotype`: classifiers on registered encoders' features, against a bag of words."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
import torch
from safetensors.torch import save_file

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.data.phenotypes import Label, outer_splits, read_labels
from lupiet_mlflow.evaluation.evidence import LabelEvidence
from lupiet_mlflow.inference.encoder import Encoder
from lupiet_mlflow.inference.fingerprints import TRAINED_ON, fingerprints_of
from lupiet_mlflow.inference.phenotyper import LabelSpec, PhenotyperSpec
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.methods.phenotyping import FeatureSet, Fitted, Fold, pool_folds
from lupiet_mlflow.reporting.card import phenotype_card
from lupiet_mlflow.reporting.phenotypes import FeatureRecord, PhenotypeRecord, feature_records, phenotype_tables
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import how_to_open, install_views
from lupiet_mlflow.workflows.chart_features import ChartFeatures
from lupiet_mlflow.workflows.charts import prepare_charts
from lupiet_mlflow.workflows.command import Outcome, command, log_config
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.encoders import open_encoder
from lupiet_mlflow.workflows.fine_tuning import fine_tune
from lupiet_mlflow.workflows.phenotype_config import PhenotypeConfig
from lupiet_mlflow.workflows.report import log_report

SMALL_WORK = 100
"""With fewer classifiers to tune than this, starting workers takes longer than the work."""


def phenotype(config: Config, set: Overrides = ()) -> Outcome:
    """Compare classifiers on encoders' features with a bag of words, and register the best."""
    with command("phenotype", PhenotypeConfig, config, set) as (settings, run):
        log_config(run, settings)
        install_views(run, settings.metric, "features")
        words, profile = prepare_charts(settings.name, settings.data, run)
        cases = words.data.cases.drop_nulls("label")
        rows, people = cases["row"].cast(pl.Int64).to_numpy(), cases["person"].to_numpy()
        labels = read_labels(cases, settings.data.positive, words.data.manifest.cases_source)
        scored, final = outer_splits(cases, labels, settings.folds, settings.repeats)
        given_test = scored == [final]

        held_out = rows[(cases["split"] != "train").to_numpy()] if given_test else rows
        features = ChartFeatures(settings, words, rows, _encoders(run, settings.encoder, words, held_out))
        splits = scored if given_test else [*scored, final]
        work = len(splits) * len(labels) * len(features.sets)
        terminal.say(
            f"\nTuning {work:,} classifiers: {len(labels)} labels, {len(features.sets)} feature sets, {len(splits)} splits."
        )

        folds = (
            Fold(
                features.products(s.training, features.sets),
                labels,
                people,
                s.training,
                s.test,
                settings.metric,
                settings.tuning_folds,
            )
            for s in splits
        )
        fitted: dict[FeatureSet, list[list[Fitted]]] = {features: [] for features in features.sets}
        with settings.executor(small=work < SMALL_WORK and not settings.fine_tune, several=True) as executor:
            with terminal.progress("Tuning classifiers") as on_progress:
                for done, fold in enumerate(executor.map(Fold.fit, folds), 1):
                    for feature_set, of_labels in fold.items():
                        fitted[feature_set].append(of_labels)
                    on_progress(done / len(splits))
            for name, encoder in features.encoders.items():
                if settings.fine_tune and encoder.spec.unit == "words":
                    fitted[FeatureSet(False, name)] = fine_tune(encoder, features, labels, scored, executor)

        evidence = {s: pool_folds(rows, people, labels, scored, fits[: len(scored)]) for s, fits in fitted.items()}
        # A fine-tuned network's validation cases also stopped its training, so it does not compete.
        validation = {s: _mean_validation(fitted[s][-1]) for s in features.sets}
        winner = max(features.sets, key=lambda s: validation[s][settings.metric])
        arms = feature_records(evidence, validation, settings.metric)
        for arm, found in zip(arms, evidence.values(), strict=True):
            _log_arm(run, arm, found)

        uri = _register(run, features, winner, labels, fitted[winner][-1], final.training, evidence[winner])
        record = PhenotypeRecord(
            name=settings.name,
            data_digest=words.data.manifest.digest,
            profile=profile,
            metric=settings.metric,
            bag=features.unit,
            folds=0 if given_test else settings.folds,
            repeats=1 if given_test else settings.repeats,
            classes={label.name: label.counts() for label in labels},
            scored_cases=len(evidence[winner].rows),
            arms=arms,
            winner=winner.name,
        )
        metrics = next(arm.metrics for arm in arms if arm.name == winner.name)
        run.log(metrics=metrics, tags={"lupiet.winner": winner.name})
        verdict = log_report(run, record).verdict
        for table in phenotype_tables(record):
            table.show()
        terminal.say(f"{verdict}\n{how_to_open(run, 'report', 'features')}")
        return Outcome(run_id=run.id, model_uri=uri, winner=winner.name, metrics=metrics)


def _encoders(run: Run, uris: Sequence[str], words: Tokens, held_out: np.ndarray) -> dict[str, Encoder]:
    """Each encoder under its registered name, with its version if two share the name."""
    opened = {uri.removeprefix("models:/"): e for e, uri in (open_encoder(run, u, words.data, held_out) for u in uris)}
    names = [uri.partition("/")[0] for uri in opened]
    return {
        name if name and names.count(name) == 1 else uri: opened[uri] for name, uri in zip(names, opened, strict=True)
    }


def _mean_validation(of_labels: list[Fitted]) -> dict[str, float]:
    return {name: float(np.mean([fit.validation[name] for fit in of_labels])) for name in of_labels[0].validation}


def _log_arm(parent: Run, arm: FeatureRecord, evidence: LabelEvidence) -> None:
    tags = {
        "lupiet.arm": arm.name,
        "lupiet.features": arm.features,
        "lupiet.layer": arm.layer,
        "lupiet.encoder": arm.encoder,
    }
    with parent.child("arm", arm.name, cache.key(parent.id, arm.name), tags, {}) as run:
        run.log(metrics=arm.metrics)
        with run.artifacts() as folder:
            evidence.frame().write_parquet(folder / "predictions.parquet")


def _register(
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
        layout=request_layout(
            data.manifest.layout, concepts=any(r.unit == "concepts" and not r.dictionary for r in readers)
        ),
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
    registered.challenge(version)
    return registered.uri(version)
