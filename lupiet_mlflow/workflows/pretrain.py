"""`pretrain`: train a text encoder on billing codes, and register it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.special import expit

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.data.code_targets import code_targets
from lupiet_mlflow.data.partitions import own_partition
from lupiet_mlflow.data.windows import WholeTimeline
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.inference.encoder import WEIGHTS, EncoderSpec
from lupiet_mlflow.inference.fingerprints import TRAINED_ON, fingerprints_of
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.inference.units import UnitReader
from lupiet_mlflow.reporting.card import encoder_card
from lupiet_mlflow.reporting.pretraining import PretrainingRecord, code_records, pretraining_table
from lupiet_mlflow.text.tokens import Tokens
from lupiet_mlflow.text.vocabulary import fit_vocabulary
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import how_to_open, install_views
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.lessons import Codes
from lupiet_mlflow.training.resources import SMALL_DATA_TOKENS
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.training.task import Task
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.workflows import inputs, searches
from lupiet_mlflow.workflows.charts import in_unit, prepare_charts
from lupiet_mlflow.workflows.command import Outcome, command, log_config
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.exclusion import excluded
from lupiet_mlflow.workflows.pretrain_config import PretrainConfig
from lupiet_mlflow.workflows.report import log_report
from lupiet_mlflow.workflows.schedule import watch


def pretrain(config: Config, set: Overrides = ()) -> Outcome:
    """Train a text encoder on billing codes, and register it as the challenger."""
    with command("pretrain", PretrainConfig, config, set) as (settings, run):
        words, profile = prepare_charts(settings.name, settings.data, run)
        rows, left_out = _rows(settings, words)
        seen = np.r_[rows["train"], rows["validation"]]
        # The codes and the vocabulary come from the cases that the registered encoder trains on.
        fitted_on = seen if settings.refit else rows["train"]
        codes, truth = code_targets(words.data.cases["codes"], fitted_on, settings.codes)
        settings, reader, job = _first_job(settings, words, rows, fitted_on, codes, truth)
        log_config(run, settings)
        install_views(run, settings.metric, "curves")
        counts = {f"cases/{name}": len(chosen) for name, chosen in (rows | left_out).items()}
        run.log(metrics=counts | {"codes": len(codes), "vocabulary/size": job.inputs.size})
        terminal.say(
            f"\nPretraining a {job.model.type} on the {reader.unit} of {len(seen):,} cases, for {len(codes):,} codes."
        )

        searched = []
        with settings.executor(
            small=len(words.ids) < SMALL_DATA_TOKENS, several=settings.search.model_trials > 1
        ) as executor:
            if settings.search.model_trials:
                search = Search(job, "model", settings.search)
                searched.append(searches.run_search(run, search, "architecture", {}, executor))
                terminal.say(searches.describe(searched[0]))
                job = search.best.job
            tuned = final = _train(run, job, "validation", executor)
            best = tuned.best(tuned.history())
            if settings.refit:
                task = replace(
                    job.task, key=cache.key(job.task.key, "refit"), rows=rows | {"train": seen, "validation": seen[:0]}
                )
                refit = replace(job, task=task, training=job.training.updated(epochs=best.number))
                final = _train(run, refit, "refit", executor)

        validation, manifest = rows["validation"], words.data.manifest
        evidence = CodeEvidence(
            validation, job.task.people[validation], truth[validation], expit(tuned.logits(validation)), tuple(codes)
        )
        spec = EncoderSpec(
            layout=request_layout(manifest.layout, concepts=reader.unit == "concepts" and not reader.dictionary),
            model=job.model,
            unit=reader.unit,
            codes=tuple(codes),
            collapsed=not settings.codes.only,
            layer=settings.layer or settings.model.layers[0],
        )

        def fill(folder: Path) -> None:
            spec.save(folder, {WEIGHTS: final.weights})
            reader.save(folder)
            np.save(folder / TRAINED_ON, fingerprints_of(words.data, seen))
            evidence.save(folder, manifest.digest)

        metrics = {f"validation/{name}": value for name, value in best.validation.items()}
        run.log(metrics=metrics | {"train/best_epoch": best.number})
        registered = RegisteredModel(run.client, settings.name)
        key = cache.key(spec, final.digest)
        version = registered.publish(
            run, spec, key, fill, {}, lambda: encoder_card(spec, manifest, len(seen), evidence)
        )
        registered.challenge(version)

        record = PretrainingRecord(
            name=settings.name,
            data_digest=manifest.digest,
            profile=profile,
            model=job.model.type,
            unit=reader.unit,
            cases={name: len(chosen) for name, chosen in (rows | left_out).items()},
            metric=settings.metric,
            auroc=evidence.resampled("auroc").interval(),
            epochs=[epoch.validation | {"loss": epoch.loss} for epoch in tuned.history()],
            best_epoch=best.number,
            refit=settings.refit,
            codes=code_records(evidence, truth[seen].sum(axis=0)),
            searches=searched,
        )
        verdict = log_report(run, record).verdict
        pretraining_table(record).show()
        terminal.say(f"\n{verdict}\n{how_to_open(run, 'report')}")
        return Outcome(
            run_id=run.id,
            model_uri=registered.uri(version),
            metrics=metrics,
            codes=len(codes),
            trainings=len(executor.trained),
        )


def _rows(settings: PretrainConfig, words: Tokens) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The rows of each split, and those left out, by the reason."""
    starts, ends = words.spans(WholeTimeline())
    length = ends - starts - words.data.counts(WholeTimeline())
    left_out = {
        "excluded": np.flatnonzero(excluded(words.data, settings.exclude)),
        "too_long": np.flatnonzero(length > (settings.discard_over or np.inf)),
    }
    if settings.exclude:
        terminal.say(f"`exclude` keeps {len(left_out['excluded']):,} cases out of pretraining.")
    gone = np.concatenate(list(left_out.values()))
    rows = {split: np.setdiff1d(chosen, gone) for split, chosen in own_partition(words.data).rows.items()}
    if min(len(rows["train"]), len(rows["validation"])) < 2:
        raise DataError(
            f"Only {len(rows['train'])} training and {len(rows['validation'])} validation cases have codes "
            f"and text, after {len(gone):,} were left out by exclude or discard_over. Add cases."
        )
    return rows, left_out


def _first_job(
    settings: PretrainConfig,
    words: Tokens,
    rows: dict[str, np.ndarray],
    fitted_on: np.ndarray,
    codes: list[str],
    truth: np.ndarray,
) -> tuple[PretrainConfig, UnitReader, Job]:
    """The job with the configured settings, which are fitted to the corpus where they were left open."""
    preferred = settings.input or (None if settings.model.type == "dan" else "words")
    unit, tokens, dictionary = in_unit(words, preferred, settings.dictionary)
    starts, ends = words.spans(whole := WholeTimeline())
    size = int((ends - starts)[rows["train"]].sum())
    settings = settings.sized(size, input=unit)
    vocabulary = fit_vocabulary(tokens, fitted_on, settings.vocabulary)
    reading, model = inputs.with_vectors(inputs.words(tokens, vocabulary, [whole]), settings.vocabulary, settings.model)
    settings = settings.updated(
        model=model.suited_to(size), training=settings.training.suited_to(model, len(rows["train"]), size)
    )
    if not truth[rows["validation"]].any():
        raise DataError("No validation case has one of the codes. Add cases, or raise data.splits.validation.")
    task = Task(
        key=cache.key(
            words.data.manifest.digest, codes, bool(settings.codes.only), {s: r.tolist() for s, r in rows.items()}
        ),
        inputs={"words": reading.inputs},
        labels=truth,
        outputs=len(codes),
        people=words.data.cases["person"].to_numpy(),
        rows=rows,
        metric=settings.metric,
    )
    job = Job(
        task=task,
        model=settings.model,
        training=settings.training,
        window=str(whole),
        lesson=Codes(),
        seed=settings.seed,
    )
    return settings, UnitReader(unit, vocabulary, dictionary), job


def _train(parent: Run, job: Job, stage: str, executor: Executor) -> Result:
    result, name = Result(job), f"{job.model.type} {stage}"
    params = {"model": job.model.model_dump(mode="json"), "training": job.training.model_dump(mode="json")}
    tags = {"lupiet.method": "encoder", "lupiet.stage": stage}
    with parent.child("seed", name, job.key, tags, params, afresh=not result.finished) as run:
        if not run.reused:
            run.log_epochs(watch(executor, job, name))
    terminal.say(f"{name}: {len(result.history())} epochs on {len(job.rows):,} cases")
    return result
