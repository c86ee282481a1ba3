"""Model cards, in the Markdown that the registry shows. Of a user's text they have only names, as code."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lupiet_mlflow.cohort.prepared import Manifest
from lupiet_mlflow.cohort.windows import Moments
from lupiet_mlflow.evaluation.evidence import ClassEvidence, CodeEvidence, Evidence, LabelEvidence
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.contract import describe_columns, describe_input
from lupiet_mlflow.inference.encoder import EncoderSpec
from lupiet_mlflow.inference.phenotyper import PhenotyperSpec
from lupiet_mlflow.inference.predictor import Spec
from lupiet_mlflow.inference.saving import REQUEST_FILE
from lupiet_mlflow.reporting.appraisal_text import as_risk, describe_outcome, in_100
from lupiet_mlflow.reporting.results import NAMES, describe_network

LONGEST = 5000
"""The most characters that MLflow's databases hold."""
_OF_A_TEACHER = "It reads text from after the prediction time, and must not be deployed."
_RETROSPECTIVE = "It is retrospective: its window or cohort uses what is not known at prediction time."


def as_code(name: str) -> str:
    """As a code span, in which neither Markdown nor HTML has any effect."""
    return "`" + re.sub(r"[`\s]+", " ", name)[:100] + "`"


def describe_task(spec: ClassifierSpec, manifest: Manifest) -> str:
    outcome = describe_outcome(manifest.layout.columns.get("label", "the label"), spec.classes, spec.horizon, as_code)
    return f"Predicts {outcome}. It reads {describe_input(spec, as_code)}."


def classifier_card(
    spec: ClassifierSpec, manifest: Manifest, test: ClassEvidence, about: str, teachers: str, request: Mapping[str, Any]
) -> str:
    facts = {
        "Model": f"{about} Network: {describe_network(spec.model.type, len(spec.calibrations))}.",
        **({"Teachers": teachers} if teachers else {}),
    }
    metrics = ("auroc", "aupr") if test.is_binary else ("accuracy", "macro_f1")
    facts |= {f"Test {NAMES[name]} (95% interval)": f"{test.interval(name):.3f}" for name in metrics}
    answers = {"prediction": "the likeliest class", "probability_<class>": "one for each class"}
    if test.is_binary:
        facts["Operating point"] = (
            f"It alerts from a risk of {as_risk(spec.threshold)} (threshold {spec.threshold:.4g}), "
            f"set to {spec.alert}. On the test cases: sensitivity {in_100(test.interval('sensitivity'))}, "
            f"PPV {in_100(test.interval('ppv'))}, "
            f"and {in_100(test.interval('alert_rate'), '')} of 100 cases alert."
        )
        quiet, alert = spec.classes
        answers = {
            "prediction": f"{as_code(alert)} for an alert, and else {as_code(quiet)}",
            "probability": "the risk",
        }
    when = "at the moment" if isinstance(spec.window, Moments) else "when the window closes"
    if isinstance(spec.window, Moments):
        about_moment = (
            "`as_of`, or else the last document. With the param `trajectory` set to `true`, each moment has a row, "
            f"up to any {as_code(spec.end_time)} in the request."
        )
        answers = {"moment": about_moment} | answers
        facts["Test AUROC (95% interval)"] = (
            facts.get("Test AUROC (95% interval)", f"{test.interval('auroc'):.3f}") + ", over all moments together"
        )
    limits = [
        *([_OF_A_TEACHER] if spec.kind == "teacher" else []),
        *([_RETROSPECTIVE] if spec.retrospective else []),
        f"It applies only to cases that have text, and are still at risk, {when}.",
    ]
    return _Card(describe_task(spec, manifest), facts, answers, limits).markdown(spec, manifest, request)


def encoder_card(
    spec: EncoderSpec, manifest: Manifest, cases: int, evidence: CodeEvidence, request: Mapping[str, Any]
) -> str:
    facts = {"Model": f"{spec.model.type} on {spec.unit}, pretrained on {len(spec.codes):,} codes of {cases:,} cases"}
    answers = {"feature_0": f"and so on: the {spec.layer} layer. The param `layer` chooses another."}
    if spec.layer == "codes":
        answers = {"<code>": "a column for each code. The param `layer` chooses another layer."}
    limits = ["It has seen its patients' outcomes, so it cannot be used in a task that holds them out."]
    about = "A billing-code encoder. It gives one vector for all of a case's text."
    return _Card(about, facts | _scores("validation", evidence), answers, limits).markdown(spec, manifest, request)


def phenotype_card(
    spec: PhenotyperSpec, features: str, manifest: Manifest, evidence: LabelEvidence, request: Mapping[str, Any]
) -> str:
    labels = ", ".join(f"{as_code(own.name)} (threshold {own.threshold:.3g})" for own in spec.labels[:20])
    facts = {
        "Labels": labels + (f", and {len(spec.labels) - 20} more" if len(spec.labels) > 20 else ""),
        "Model": f"A linear SVM for each label, on {as_code(features)}",
        "Operating point": "Of two classes, the threshold with the best macro F1 in cross-validation",
    }
    prefix = "<label>_" if len(spec.labels) > 1 else ""
    answers = {
        f"{prefix}prediction": "the class",
        f"{prefix}probability": "of the positive class, or one for each class",
    }
    limits = ["It reads whole charts, so it finds a phenotype and does not forecast one."]
    about = "A phenotype classifier. It reads all of a case's text."
    return _Card(about, facts | _scores("held-out", evidence), answers, limits).markdown(spec, manifest, request)


def _scores(split: str, evidence: Evidence) -> dict[str, str]:
    return {f"Mean {split} {NAMES[n]} (95% interval)": f"{evidence.interval(n):.3f}" for n in ("auroc", "macro_f1")}


@dataclass(frozen=True)
class _Card:
    about: str
    facts: Mapping[str, str]
    answers: Mapping[str, str]
    limits: Sequence[str]

    def markdown(self, spec: Spec, manifest: Manifest, request: Mapping[str, Any]) -> str:
        # As escapes, these marks end neither the block of code nor the shell's quotes.
        body = re.sub(r"[`'<>]", lambda mark: f"\\u{ord(mark[0]):04x}", json.dumps(request, indent=1))
        columns = _bullets({as_code(name): about for name, about in describe_columns(spec.layout).items()})
        command = f"curl 127.0.0.1:5001/invocations -H 'Content-Type: application/json' -d '{body}'"
        sending = f"{columns}\n\nA made-up request, for `mlflow models serve --port 5001`:\n\n```\n{command}\n```"
        in_brief = f"They are too many to list here. The model's schema has them, and so has its `{REQUEST_FILE}`."
        cards = (self._around(own, manifest) for own in (sending, in_brief))
        return min(cards, key=lambda card: len(card) > LONGEST)[:LONGEST]

    def _around(self, sending: str, manifest: Manifest) -> str:
        answers = {"case_id": "the case's id", **self.answers, "reason": "why a case has no answer, and else empty"}
        limits = [
            *(
                ["It was trained on synthetic data, and says nothing about real patients."]
                if manifest.synthetic
                else []
            ),
            *self.limits,
            "It has been measured on one dataset. Evaluate it on any other before relying on it there.",
            "It is research software, and not a medical device.",
        ]
        return "\n\n".join(
            [
                self.about,
                _bullets(
                    {f"**{name}**": fact for name, fact in {**self.facts, "Data digest": manifest.digest}.items()}
                ),
                "**Required columns.** A request has one row for each document.",
                sending,
                "**Outputs.** The answer has one row for each case.",
                _bullets({f"`{name}`": about for name, about in answers.items()}),
                "**Limits**",
                "\n".join(f"- {limit}" for limit in limits),
            ]
        )


def _bullets(items: Mapping[str, str]) -> str:
    return "\n".join(f"- {name}: {text}" for name, text in items.items())
