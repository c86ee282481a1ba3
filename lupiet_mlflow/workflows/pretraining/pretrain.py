"""`pretrain`: train a text encoder on billing codes, and register it."""

from functools import partial
from pathlib import Path

import numpy as np

from lupiet_mlflow import terminal
from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.inference.encoder import WEIGHTS, EncoderSpec
from lupiet_mlflow.inference.fingerprints import TRAINED_ON, fingerprints_of
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.reporting.card import encoder_card
from lupiet_mlflow.reporting.pretraining import PretrainingRecord, code_records, pretraining_table
from lupiet_mlflow.tracking.registry import RegisteredModel
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.tracking.views import how_to_open, install_views
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.resources import SMALL_DATA_TOKENS
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.workflows import searches
from lupiet_mlflow.workflows.charts import prepare_charts
from lupiet_mlflow.workflows.command import Outcome, command, log_config
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.pretraining.config import PretrainConfig
from lupiet_mlflow.workflows.pretraining.corpus import CodedCorpus
from lupiet_mlflow.workflows.reports import log_report
from lupiet_mlflow.workflows.watching import watch


def pretrain(config: Config, set: Overrides = ()) -> Outcome:
    """Train a text encoder on billing codes, and register it as the challenger."""
    with command("pretrain", PretrainConfig, config, set) as (settings, run):
        words, profile = prepare_charts(settings.name, settings.data, run)
        corpus = CodedCorpus.build(settings, words)
        settings, job, unit = corpus.settings, corpus.job(), corpus.reader.unit
        log_config(run, settings)
        install_views(run, settings.metric, "curves")
        counts = {f"cases/{name}": count for name, count in corpus.cases.items()}
        run.log(metrics=counts | {"codes": len(corpus.codes), "vocabulary/size": job.inputs.size})
        terminal.say(f"\nPretraining on the {unit} of {len(corpus.seen):,} cases, for {len(corpus.codes):,} codes.")

        searched, trials = [], settings.search.model_trials
        with settings.executor(small=len(words.ids) < SMALL_DATA_TOKENS, several=trials > 1) as executor:
            if trials:
                search = Search(job, "model", settings.search)
                searched.append(searches.run_search(run, search, "architecture", {}, executor))
                terminal.say(searches.describe(searched[0]))
                job = search.best.job
            tuned = _train(run, job, "validation", executor)
            best = tuned.best(tuned.history())
            final = _train(run, corpus.refit(job, best.number), "refit", executor) if settings.refit else tuned

        metrics = {f"validation/{name}": value for name, value in best.validation.items()}
        run.log(metrics=metrics | {"train/best_epoch": best.number})
        evidence = corpus.evidence(tuned)
        uri = _register(run, corpus, final, evidence)
        record = PretrainingRecord(
            name=settings.name,
            data_digest=words.data.manifest.digest,
            profile=profile,
            model=job.model.type,
            unit=unit,
            cases=corpus.cases,
            metric=settings.metric,
            auroc=evidence.resampled("auroc").interval(),
            epochs=[epoch.validation | {"loss": epoch.loss} for epoch in tuned.history()],
            best_epoch=best.number,
            refit=settings.refit,
            codes=code_records(evidence, corpus.task.labels[corpus.seen].sum(axis=0)),
            searches=searched,
        )
        verdict = log_report(run, record).verdict
        pretraining_table(record).show()
        terminal.say(f"\n{verdict}\n{how_to_open(run, 'report')}")
        trainings = len(executor.trained)
        return Outcome(run_id=run.id, model_uri=uri, metrics=metrics, codes=len(corpus.codes), trainings=trainings)


def _train(parent: Run, job: Job, stage: str, executor: Executor) -> Result:
    result, name = Result(job), f"{job.model.type} {stage}"
    params = {"model": job.model.model_dump(mode="json"), "training": job.training.model_dump(mode="json")}
    tags = {"lupiet.method": "encoder", "lupiet.stage": stage}
    with parent.child("seed", name, job.key, tags, params, afresh=not result.finished) as run:
        if not run.reused:
            run.log_epochs(watch(executor, job, name))
    terminal.say(f"{name}: {len(result.history())} epochs on {len(job.rows):,} cases")
    return result


def _register(run: Run, corpus: CodedCorpus, final: Result, evidence: CodeEvidence) -> str:
    settings, reader, data = corpus.settings, corpus.reader, corpus.words.data
    spec = EncoderSpec(
        layout=request_layout(data.manifest.layout, concepts=reader.needs_concepts),
        model=final.job.model,
        unit=reader.unit,
        codes=corpus.codes,
        collapsed=not settings.codes.only,
        layer=settings.layer or settings.model.layers[0],
    )

    def fill(folder: Path) -> None:
        spec.save(folder, {WEIGHTS: final.weights})
        reader.save(folder)
        np.save(folder / TRAINED_ON, fingerprints_of(data, corpus.seen))
        evidence.save(folder, data.manifest.digest)

    registered = RegisteredModel(run.client, settings.name)
    card = partial(encoder_card, spec, data.manifest, len(final.job.rows), evidence)
    return registered.challenge(registered.publish(run, spec, final.digest, fill, {}, card))
