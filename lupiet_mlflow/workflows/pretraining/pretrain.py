"""`pretrain`: train a text encoder on billing codes, and register it."""

import shutil
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from lupiet_mlflow import terminal
from lupiet_mlflow.evaluation.evidence import CodeEvidence
from lupiet_mlflow.inference.contract import made_up_note, made_up_request
from lupiet_mlflow.inference.encoder import WEIGHTS, EncoderSpec
from lupiet_mlflow.inference.fingerprints import fingerprints_of
from lupiet_mlflow.inference.request import request_layout
from lupiet_mlflow.inference.saving import ModelToSave
from lupiet_mlflow.monitoring.reference import Reference
from lupiet_mlflow.reporting.card import encoder_card
from lupiet_mlflow.reporting.pretraining import PretrainingRecord, code_records, pretraining_table
from lupiet_mlflow.tracking.recorder import CURVE, Recorder, kept_scores
from lupiet_mlflow.tracking.views import how_to_open
from lupiet_mlflow.training.executor import Executor
from lupiet_mlflow.training.job import Job
from lupiet_mlflow.training.resources import SMALL_DATA_TOKENS
from lupiet_mlflow.training.result import Result
from lupiet_mlflow.tuning.search import Search
from lupiet_mlflow.workflows.command import command
from lupiet_mlflow.workflows.config_files import Config, Overrides
from lupiet_mlflow.workflows.held_out import named_answers
from lupiet_mlflow.workflows.outcomes import PretrainOutcome
from lupiet_mlflow.workflows.preparing import prepare_source
from lupiet_mlflow.workflows.pretraining.config import PretrainConfig
from lupiet_mlflow.workflows.pretraining.corpus import CodedCorpus
from lupiet_mlflow.workflows.schedule import Schedule, describe_search


def pretrain(config: Config, set: Overrides = ()) -> PretrainOutcome:
    """Train a text encoder on billing codes, and register it as the challenger."""
    with command("pretrain", PretrainConfig, config, set) as (settings, recorder):
        run, (words, (profile,)) = recorder.run, prepare_source(recorder, settings.name, settings.data)
        corpus = CodedCorpus.build(settings, words)
        settings, job, unit = corpus.settings, corpus.job(), corpus.reader.unit
        recorder.config(settings, "curves")
        counts = {f"cases/{name}": count for name, count in corpus.cases.items()}
        run.log(metrics=counts | {"codes": len(corpus.codes), "vocabulary/size": job.inputs.size})
        terminal.say(f"\nPretraining on the {unit} of {len(corpus.seen):,} cases, for {len(corpus.codes):,} codes.")

        trials = settings.search.model_trials
        with (
            settings.executor(small=len(words.ids) < SMALL_DATA_TOKENS, several=trials > 1) as executor,
            _scheduled(
                executor, corpus, search := Search(job, "model", settings.search) if trials else None
            ) as schedule,
        ):
            if search:
                recorder.search("architecture", search, schedule.search(search, "architecture"), {})
                terminal.say(describe_search(search, "architecture"))
                job = search.best.job
            tuned = _train(recorder, job, "validation", schedule)
            best = tuned.best(tuned.history())
            final = _train(recorder, corpus.refit(job, best.number), "refit", schedule) if settings.refit else tuned

        metrics = {f"validation/{name}": value for name, value in best.validation.items()}
        evidence = corpus.evidence(tuned)
        uri = recorder.register_challenger(settings.name, _encoder_to_save(corpus, final, evidence), kept_scores(best))
        record = PretrainingRecord(
            name=settings.name,
            uri=uri,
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
            searches=recorder.searches,
        )
        pretraining_table(record).show()
        (page := recorder.report(record)).say()
        terminal.say(how_to_open(run, "report"))
        trainings = len(executor.trained)
        outcome = PretrainOutcome(
            run_id=run.id, model_uri=uri, metrics=metrics, codes=len(corpus.codes), trainings=trainings
        )
        return outcome.reporting(record, page).with_frames(
            predictions=named_answers(evidence, words.data, settings.data)
        )


def _scheduled(executor: Executor, corpus: CodedCorpus, search: Search | None) -> AbstractContextManager[Schedule]:
    job = corpus.job()
    refits = [corpus.refit(job, job.epochs)] if corpus.settings.refit else []
    return Schedule.of(executor, [job, *refits], [job] * (search.count if search else 0))


def _train(recorder: Recorder, job: Job, stage: str, schedule: Schedule) -> Result:
    result, name = Result(job), f"{job.model.type} {stage}"
    params = {"model": job.model.model_dump(mode="json"), "training": job.training.model_dump(mode="json")}
    tags = {"lupiet.method": "encoder", "lupiet.stage": stage, CURVE: "true"}
    with recorder.training(name, job, schedule.follow(job, name), tags, params) as run:
        history = result.history()
        if not run.reused:
            run.log_scores(kept_scores(result.best(history)), len(history))
        terminal.say(f"{name}: trained on {len(job.rows):,} cases, up to epoch {len(history)}")
    schedule.seed_done(job)
    return result


def _encoder_to_save(corpus: CodedCorpus, final: Result, evidence: CodeEvidence) -> ModelToSave:
    settings, reader, data = corpus.settings, corpus.reader, corpus.words.data
    spec = EncoderSpec(
        layout=request_layout(data.manifest.layout, concepts=reader.needs_concepts),
        model=final.job.model,
        unit=reader.unit,
        codes=corpus.codes,
        collapsed=not settings.codes.only,
        layer=settings.layer or settings.model.layers[0],
    )

    def save_parts(folder: Path) -> None:
        shutil.copyfile(final.weights, folder / WEIGHTS)
        reader.save(folder)
        evidence.save(folder, data.manifest.digest)
        Reference.of(data, spec, corpus.seen, people).save(folder)

    people = settings.vocabulary.min_people
    request = made_up_request(spec, made_up_note(corpus.words, spec.window, corpus.seen, people), {})
    return ModelToSave(
        spec=spec,
        key=final.digest,
        save_parts=save_parts,
        trained_on=partial(fingerprints_of, data, corpus.seen),
        request=request,
        card=partial(encoder_card, spec, data.manifest, len(final.job.rows), evidence, request),
        about="A billing-code encoder. Its features feed `lupiet phenotype`, or a study's models.",
    )
