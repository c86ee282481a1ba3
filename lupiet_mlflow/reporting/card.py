"""Model cards, in the Markdown that the registry shows. None repeats a user's text but a label's name."""

import re
from collections.abc import Sequence

from lupiet_mlflow.cohort.prepared import Manifest
from lupiet_mlflow.evaluation.comparison import resample
from lupiet_mlflow.evaluation.evidence import CodeEvidence, Evidence, LabelEvidence
from lupiet_mlflow.evaluation.intervals import Interval
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.inference.classifier import ClassifierSpec
from lupiet_mlflow.inference.encoder import EncoderSpec
from lupiet_mlflow.reporting.results import NAMES

_OF_A_TEACHER = "It reads text from after the prediction time, and must not be deployed."
_RETROSPECTIVE = "It is retrospective: its window or cohort uses what is not known at prediction time."


def classifier_card(
    spec: ClassifierSpec, about: str, manifest: Manifest, teacher_runs: Sequence[str], seeds: Sequence[Predictions]
) -> str:
    binary, label = len(spec.classes) == 2, _text(manifest.layout.columns.get("label", "the label"))
    task = f"whether {label} is {_text(spec.classes[1])}" if binary else f"{label}, in {len(spec.classes)} classes"
    facts = {
        "Task": f"Predicts {task}.",
        "Window": str(spec.window),
        "Features": ", ".join(map(_text, spec.layout.features.values())) or "none",
        "Model": f"{spec.model.type}; {len(seeds)} seed(s), calibrated on validation"
        + (f"; threshold {spec.threshold:.3f}" if binary else ""),
        "Teachers' runs": ", ".join(teacher_runs) or "none",
    }
    metrics = ("auroc", "aupr") if binary else ("accuracy", "macro_f1")
    scores = {f"test {NAMES[name]}": resample(seeds, name).interval() for name in metrics}
    limits = [
        *([_OF_A_TEACHER] if spec.kind == "teacher" else []),
        *([_RETROSPECTIVE] if spec.retrospective else []),
        "It applies only to cases that have text in the window and are still at risk when it closes.",
    ]
    return _card(about, facts, scores, manifest, limits)


def encoder_card(spec: EncoderSpec, manifest: Manifest, cases: int, evidence: CodeEvidence) -> str:
    facts = {
        "Task": f"Gives one vector for each case, from its {spec.layer} layer.",
        "Window": "all",
        "Model": f"{spec.model.type} on {spec.unit}, pretrained on {len(spec.codes):,} codes of {cases:,} cases",
    }
    limits = ["It has seen its patients' outcomes, so it cannot be used in a task that holds them out."]
    return _card("A billing-code encoder.", facts, _scores("validation", evidence), manifest, limits)


def phenotype_card(features: str, manifest: Manifest, evidence: LabelEvidence) -> str:
    facts = {
        "Task": f"Predicts {', '.join(map(_text, evidence.classes))[:2000]}.",
        "Window": "all",
        "Model": f"A linear SVM for each label, on {_text(features)}",
    }
    limits = ["It reads whole charts, so it finds a phenotype and does not forecast one."]
    return _card("A phenotype classifier.", facts, _scores("held-out", evidence), manifest, limits)


def _scores(split: str, evidence: Evidence) -> dict[str, Interval]:
    return {f"mean {split} {NAMES[name]}": evidence.resampled(name).interval() for name in ("auroc", "macro_f1")}


def _card(about: str, facts: dict[str, str], scores: dict[str, Interval], manifest: Manifest, limits: list[str]) -> str:
    facts = (
        facts | {"Data digest": manifest.digest} | {f"{name} (95% interval)": f"{s:.3f}" for name, s in scores.items()}
    )
    limits = [
        *(["It was trained on synthetic data, and says nothing about real patients."] if manifest.synthetic else []),
        *limits,
        "It has been measured on one dataset. Evaluate it on any other before relying on it there.",
        "It is research software, and not a medical device.",
    ]
    lines = [about, "", *(f"- **{name}:** {fact}" for name, fact in facts.items()), "", "**Limits**", ""]
    return "\n".join([*lines, *(f"- {limit}" for limit in limits)])


def _text(name: str) -> str:
    """As a code span, in which neither Markdown nor HTML has any effect."""
    return "`" + re.sub(r"[`\s]+", " ", name)[:100] + "`"
