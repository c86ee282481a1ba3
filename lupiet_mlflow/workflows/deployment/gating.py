"""Putting a challenger before the gate, on test cases that neither it nor the champion has seen."""

from typing import Any

import numpy as np

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.cohort.subgroups import subgroups_of
from lupiet_mlflow.cohort.windows import WholeTimeline
from lupiet_mlflow.errors import ConfigError, ModelError
from lupiet_mlflow.evaluation.appraisal import Appraisal, by_subgroup
from lupiet_mlflow.evaluation.evidence import ClassEvidence, CodeEvidence, Evidence, LabelEvidence
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.fingerprints import known_people
from lupiet_mlflow.reporting.appraisal_text import describe_benefit, doubts
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.sources.source import Source
from lupiet_mlflow.tracking.fetching import FetchedModel
from lupiet_mlflow.tracking.recorder import Recorder
from lupiet_mlflow.tracking.runs import Run
from lupiet_mlflow.workflows.deployment.scoring import evidence_on, maybe_seen, refuse_unguarded, rows_for, unanswerable


def pass_the_gate(recorder: Recorder, settings: Any, challenger: FetchedModel, champion: FetchedModel | None) -> str:
    """Raises if any check fails, and else says what was found."""
    windows, models = getattr(settings, "window", [WholeTimeline()]), [challenger, *filter(None, [champion])]
    run = recorder.run
    _refuse_another_alert(settings, challenger)
    own_window = challenger.predictor.spec.window
    window = own_window if own_window in windows else windows[0]
    for model in models:
        run.log_source_model(model.uri, model.version)
        spec = model.predictor.spec
        if (spec.kind, spec.window) != (challenger.predictor.spec.kind, window):
            raise ModelError(
                f"Refused: {model.uri} is a model of kind '{spec.kind}' on window {spec.window}, and the config's "
                f"window is {window}. Callers of a champion rely on both, so register this under another name."
            )
        if (horizon := getattr(spec, "horizon", None)) != (wanted := getattr(settings, "horizon", None)):
            raise ModelError(
                f"Refused: {model.uri} has horizon {horizon}, and the config's is {wanted}. Callers of a champion "
                "rely on it, so register this under another name."
            )
    data = prepare_data(settings.data, windows, for_training=False)
    refuse_unguarded(challenger, settings.data, data, exactly=True)
    recorder.dataset(settings.name, data)
    data = rows_for(challenger, data)
    found = _comparable(_evidence(run, models, settings.data, data))
    metric = settings.metric or ("macro_f1" if len(getattr(found[0], "classes", ())) > 2 else "auroc")
    if lacking := settings.promotion.metrics - set(found[0].metrics):
        raise ConfigError(f"promotion: this kind of model has no {min(lacking)}. Use {', '.join(found[0].metrics)}.")
    subgroups = _subgroups(found[0], data)
    if settings.promotion.subgroup_floors and not subgroups:
        raise ConfigError(
            "promotion.subgroup_floors needs a study's model, and columns under data.subgroups. Add them."
        )

    test_set = cache.key(data.cases["content"].gather(found[0].rows).to_list())
    marks = {"lupiet.test_digest": test_set, "lupiet.gated": settings.name}
    run.log(tags=marks)
    uses, attempts = (run.count_tagged(*mark) for mark in marks.items())
    scores = {
        f"{role}/{name}": value
        for role, evidence in zip(("challenger", "champion"), found, strict=False)
        for name in evidence.metrics
        if np.isfinite(value := evidence.value(name))
    }
    scored = len(np.unique(data.case_rows[found[0].rows]))
    run.log(metrics=scores | {"cases/scored": scored, "test_set_uses": uses, "attempts": attempts})

    checks = settings.promotion.check(found[0], found[1] if champion else None, metric, subgroups)
    TextTable(
        f"{challenger.uri} on {scored:,} held-out cases" + (" (synthetic data)" if data.manifest.synthetic else ""),
        ["check", "result", "found"],
        [[check.name, "passed" if check.passed else "FAILED", check.found] for check in checks],
        labels=3,
        note=f"Promotions tried on exactly these cases: {uses}, and for {settings.name}: {attempts}. "
        "The more models are tried on the same cases, the likelier one passes by luck.",
    ).show()
    if isinstance(spec := challenger.predictor.spec, ClassifierSpec) and isinstance(found[0], ClassEvidence):
        appraisal = Appraisal.of(found[0], str(spec.alert), other_thresholds={}, subgroups={}, scores={})
        for caution in (*describe_benefit(appraisal), *doubts(appraisal)):
            terminal.say(caution)
    if failed := [f"{check.name} ({check.found})" for check in checks if not check.passed]:
        raise ModelError(
            f"Refused: {challenger.uri} failed the check '{'; and '.join(failed)}'. Nothing has changed. "
            "It takes a better model, or more test patients to narrow an interval."
        )
    return "Passed: " + "; ".join(f"{check.name} ({check.found})" for check in checks)


def _refuse_another_alert(settings: Any, challenger: FetchedModel) -> None:
    """Whoever has changed `alert` in the config would take the champion to follow it."""
    spec = challenger.predictor.spec
    if isinstance(spec, ClassifierSpec) and settings.alert.aims and settings.alert.aims != spec.alert.aims:
        raise ConfigError(
            f"alert: the threshold of {challenger.uri} was set to {spec.alert}, and the config says {settings.alert}. "
            "Run `lupiet study` to register a version with that aim, which retrains nothing, or remove the key."
        )


def _subgroups(evidence: Evidence, data: PreparedData) -> dict[str, ClassEvidence]:
    return {
        f"{column} {value}": own
        for column, values in subgroups_of(data).items()
        if isinstance(evidence, ClassEvidence)
        for value, own in by_subgroup(evidence, values.gather(evidence.rows)).items()
    }


def _evidence(run: Run, models: list[FetchedModel], source: Source, data: PreparedData) -> list[Evidence]:
    test = (data.cases["part"] == "test").to_numpy() & data.cohort(models[0].predictor.spec.window)
    known = test & np.any([known_people(model.predictor, data) for model in models], axis=0)
    for model in (model for model in models if not model.was_trained_on(data)):
        known |= maybe_seen(model, source, data, test & ~known)
    unanswered = np.any([unanswerable(model.predictor, data, test & ~known) for model in models], axis=0)
    left_out = {"known": known, "unanswered": unanswered}
    run.log(metrics={f"cases/{name}": len(set(data.case_rows[own])) for name, own in left_out.items()})
    if (test & ~known).any() or (kind := models[0].predictor.spec.kind) == "early":
        return [evidence_on(model.predictor, data, test & ~known & ~unanswered) for model in models]
    # A model that was refitted on all its cases keeps the answers that it gave while they were held out.
    saved = [(CodeEvidence if kind == "encoder" else LabelEvidence).load(m.predictor.folder) for m in models]
    if any(digest != data.manifest.digest or not np.array_equal(e.rows, saved[0][0].rows) for e, digest in saved):
        raise ModelError(
            "Refused: the config has no test case that both models have not seen, and they were not both "
            "validated on its cases. Give the data a test split of new patients."
        )
    return [evidence for evidence, _ in saved]


def _comparable(found: list[Evidence]) -> list[Evidence]:
    """Encoders are compared on the codes that they share. Other models must predict the same."""
    encoders = [evidence for evidence in found if isinstance(evidence, CodeEvidence)]
    if encoders and (shared := [code for code in encoders[0].codes if code in encoders[-1].codes]):
        return [evidence.on_codes(shared) for evidence in encoders]
    if found[0].subject != found[-1].subject:
        raise ModelError("Refused: the challenger has other classes than the champion. Register it under another name.")
    return found
