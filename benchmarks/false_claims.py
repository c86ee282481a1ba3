"""How often the verdict claims a gain in simulated studies that have none."""

import numpy as np
import polars as pl
from scipy.special import expit

from lupiet_mlflow.documents.flow import Flow
from lupiet_mlflow.evaluation.choice import choose
from lupiet_mlflow.evaluation.metrics import measure
from lupiet_mlflow.evaluation.predictions import Predictions
from lupiet_mlflow.reporting.profile import Profile, WindowProfile
from lupiet_mlflow.reporting.record import ArmRecord, StudyRecord
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.reporting.verdict import Verdict

METHODS = (
    "baseline",
    "self_distillation",
    "lupiet",
    "transfer",
    "mixed",
    "lupiet_plus",
    "lupiet_plus_control",
    "teacher",
)


def simulated_study(seed, patients=100, cases=600, seed_noise=0.5, gains=None, nothing_more=0.0, methods=METHODS):
    """A record and its predictions. Every arm is equally good, but for `gains`.

    Patients differ much in size and in risk, each arm suits some patients better than others,
    and each seed is a little better or worse throughout.
    """
    rng, gains = np.random.default_rng(seed), {"teacher": 1} | (gains or {})
    sizes = rng.lognormal(0, 1, patients)
    person = np.r_[np.arange(patients), rng.choice(patients, cases - patients, p=sizes / sizes.sum())]
    person = np.r_[person, person + patients]
    labels = (rng.random(2 * cases) < expit(rng.normal(-1, 0.7, 2 * patients))[person]).astype(int)
    frame = pl.DataFrame(
        {
            "row": np.arange(2 * cases),
            "group": person,
            "split": ["validation"] * cases + ["test"] * cases,
            "label": labels,
        }
    )
    shared, arms, seeds = rng.normal(size=2 * cases), [], {}
    for method in methods:
        is_plus = method.startswith("lupiet_plus")
        skill = 0.8 + gains.get(method, 0) + rng.normal(0, 0.3, 2 * patients)[person]
        noise = seed_noise / 5**0.5 if is_plus else seed_noise  # One linear model is as good as five seeds together.
        own = shared + rng.normal(0, 0.4, 2 * cases)
        risks = (
            expit(
                (skill + rng.normal(0, seed_noise / 5) * (not is_plus)) * labels + own + rng.normal(0, noise, 2 * cases)
            )
            for _ in range(1 if is_plus else 5)
        )
        seeds[method] = [Predictions(frame, np.c_[1 - risk, risk], ("0", "1")) for risk in risks]
        auroc = measure("auroc", *Predictions.average(seeds[method]).of("validation"), 0.5)
        arms.append(
            ArmRecord(
                name=method,
                family=method,
                method=method,
                window="3d" if method == "teacher" else "24h",
                teacher_windows=("3d",) if method in ("lupiet", "transfer", "mixed", "lupiet_plus") else (),
                control="lupiet_plus_control" if method == "lupiet_plus" else None,
                has_seeds=not is_plus,
                folds=5 if is_plus else 0,
                fraction=1,
                run_id="",
                seed_runs=("",) * len(seeds[method]),
                teacher_runs=(),
                metrics={"validation/auroc": auroc, "validation/auroc_ensemble": auroc},
            )
        )
    window = WindowProfile(
        window="3d", documents=1, tokens=1, median_tokens=1, most_tokens=1, cases_cut=0, nothing_more=nothing_more
    )
    classes = {str(label): {"test": int(np.sum(labels[cases:] == label))} for label in (0, 1)}
    profile = Profile(
        flow=Flow(),
        cases={},
        people={"test": patients},
        documents=0,
        classes=classes,
        windows=(window,),
        same_early_text={},
        same_documents={},
    )
    ensembles = {method: Predictions.average(seeds[method]) for method in methods if method != "teacher"}
    record = StudyRecord(
        name="simulated",
        metric="auroc",
        data_digest="",
        profile=profile,
        classes=("0", "1"),
        synthetic=True,
        retrospective=False,
        arms=arms,
        winners={"24h": choose(ensembles, "auroc", "lupiet_plus" if "lupiet_plus" in methods else None)},
    )
    return record, seeds


def claim_rate(studies, **settings):
    """The share of studies in which any early arm's interval over the baseline or its own control lies above zero.

    The verdict's claims are a subset of these, since it looks at one arm, however that was chosen.
    """
    claims = 0
    for seed in range(studies):
        verdict = Verdict(*simulated_study(seed, **settings), "24h")
        baseline = verdict.references["baseline"]
        pairs = [(arm, baseline) for arm in verdict.arms if arm != baseline]
        pairs += [(arm, verdict.study.arm(arm.control)) for arm in verdict.arms if arm.control]
        claims += any(verdict.gain(*pair).low > 0 for pair in pairs)
    return claims / studies


def main(studies=200):
    """Simulates studies with no true gain."""
    rows = [
        [
            f"{patients} patients, {cases:,} cases, seed noise {noise}",
            f"{claim_rate(studies, patients=patients, cases=cases, seed_noise=noise):.1%}",
        ]
        for patients, cases, noise in ((8, 400, 0.5), (18, 1100, 0.5), (18, 1100, 1.5), (80, 80, 0.5), (600, 600, 1.5))
    ]
    TextTable(f"False claims in {studies} simulated studies each", ["test set", "claims"], rows).show()
