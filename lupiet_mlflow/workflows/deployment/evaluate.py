"""`evaluate`: score a registered model on a labelled dataset."""

from typing import Any

import numpy as np

from lupiet_mlflow import terminal
from lupiet_mlflow.cohort.preparation import prepare_data
from lupiet_mlflow.cohort.splits import SPLITS
from lupiet_mlflow.cohort.windows import TimeWindow, WindowSetting
from lupiet_mlflow.errors import ConfigError, ModelError
from lupiet_mlflow.inference.fingerprints import known_people
from lupiet_mlflow.reporting.results import NAMES
from lupiet_mlflow.reporting.tables import TextTable
from lupiet_mlflow.settings import OneOrMore, Settings
from lupiet_mlflow.sources import AnyCodedSource, AnyLabelledSource, AnySource
from lupiet_mlflow.tracking.fetching import registered_name
from lupiet_mlflow.workflows.command import Outcome, tracked
from lupiet_mlflow.workflows.config_files import Config, Overrides, read_config
from lupiet_mlflow.workflows.deployment.scoring import evidence_on, maybe_seen, refuse_unguarded, unanswerable


class _Timelines(Settings):
    data: AnySource
    window: OneOrMore[WindowSetting] = ()


class _Coded(Settings):
    data: AnyCodedSource


class _Labelled(Settings):
    data: AnyLabelledSource


_LEFT_OUT = {"known": "of patients whom it may have been trained on", "unanswered": "in which it knows no word"}
_DATA: dict[str, Any] = {"early": _Timelines, "teacher": _Timelines, "encoder": _Coded, "phenotype": _Labelled}


def evaluate(model: str, config: Config, set: Overrides = (), split: str | None = None) -> Outcome:
    """Score a model on a config's `data`, less any patient whom it was trained on.

    `split` is `all`, `train`, `validation` or `test`. By default it is `test` on the model's own
    data, and `all` on any other.
    """
    with tracked("evaluate", registered_name(model)) as recorder:
        if split not in (None, "all", *SPLITS):
            raise ConfigError(f"split: '{split}' must be all, train, validation or test.")
        run, fetched = recorder.run, recorder.fetch(model)
        predictor, spec = fetched.predictor, fetched.predictor.spec
        raw = read_config(config, set)
        settings = raw.only(_DATA[spec.kind].model_fields).checked(_DATA[spec.kind])
        windows = getattr(settings, "window", ()) or (spec.window,)
        if spec.layout.lead:
            lead = TimeWindow(spec.layout.lead.length)
            windows = (*windows, lead) if spec.kind == "early" else (lead,)
        if spec.kind == "early" and spec.window not in windows:
            raise ModelError(
                f"{fetched.uri} has window {spec.window}, and {raw.source} has {windows[0]}. Remove the key."
            )
        with terminal.progress("Reading the data"):
            data = prepare_data(settings.data, windows, for_training=False)
        refuse_unguarded(fetched, settings.data, data)
        run.log_dataset(raw.source, data.manifest.digest, {}, {"num_rows": len(data.cases)})
        for remark in data.manifest.remarks:
            terminal.warn(remark)

        own = fetched.was_trained_on(data)
        split = split or ("test" if own else "all")
        wanted = (
            data.cases["label"].is_not_null() & data.cases["split"].is_in(SPLITS if split == "all" else [split])
        ).to_numpy() & data.cohort(spec.window if spec.window in windows else windows[0])
        if own:
            # On its own data the split tells whom it learnt from, and asking for those is asking for just that.
            known = wanted & (data.cases["split"] != "test").to_numpy() & (split == "all")
        else:
            known = wanted & known_people(predictor, data)
            known |= maybe_seen(fetched, settings.data, data, wanted & ~known)
        with terminal.progress("Scoring"):
            unanswered = unanswerable(predictor, data, wanted & ~known)
            evidence = evidence_on(predictor, data, wanted & ~known & ~unanswered)

        if evidence.unscored:
            terminal.warn(f"The means leave out {', '.join(evidence.unscored)}: the cases lack two classes.")
        side = split if split in ("train", "validation") else "test"
        intervals = {name: evidence.resampled(name).interval() for name in evidence.metrics}
        left_out = {"known": int(np.sum(known)), "unanswered": int(np.sum(unanswered))}
        metrics: dict[str, float] = {"cases/scored": len(evidence.rows)} | {
            f"cases/{k}": n for k, n in left_out.items()
        }
        for name, interval in intervals.items():
            metrics |= interval.named(f"{side}/{name}")
        run.log(metrics=metrics, tags={"lupiet.split": split})
        TextTable(
            f"{fetched.uri} on {len(evidence.rows):,} cases of {raw.source}"
            + (" (synthetic data)" if data.manifest.synthetic else ""),
            ["metric", "value (95% interval)"],
            [[NAMES[name], f"{interval:.3f}"] for name, interval in intervals.items()],
            note=" ".join(
                f"{count:,} cases {_LEFT_OUT[why]} are left out." for why, count in left_out.items() if count
            ),
        ).show()
        return Outcome(run_id=run.id, model_uri=fetched.uri, metrics=metrics)
