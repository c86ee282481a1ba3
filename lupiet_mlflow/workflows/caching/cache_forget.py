"""`cache forget`: remove whatever holds a case or a patient, and name the models that were trained on them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from lupiet_mlflow import cache, terminal
from lupiet_mlflow.cohort.identities import has_id, id_digests
from lupiet_mlflow.cohort.prepared import PreparedData
from lupiet_mlflow.errors import LupietError
from lupiet_mlflow.files.frames import listed_ids
from lupiet_mlflow.inference.fingerprints import TRAINED_ON, fingerprints_of_text
from lupiet_mlflow.text.vector_store import VectorStore, owners_of
from lupiet_mlflow.tracking.store import has_store, open_store, store_errors, store_uri, without_password
from lupiet_mlflow.tracking.trained_on import versions_trained_on
from lupiet_mlflow.workflows.caching.holdings import (
    EARLIER,
    MODEL,
    UNFINISHED,
    VECTORS,
    Holding,
    holdings,
    holdings_frame,
    holdings_table,
)
from lupiet_mlflow.workflows.outcomes import ForgetOutcome
from lupiet_mlflow.workflows.running import file_errors


def cache_forget(ids: str | int | Iterable[str | int] | pl.DataFrame) -> ForgetOutcome:
    """Remove all that the cache holds of these cases or patients, and name the registered `models` trained on them.

    Prepared data that has one goes whole, with all that was made from it. The tracking store is only read.
    """
    given = listed_ids(ids, "ids").unique()
    with file_errors():
        with holdings() as found:
            traces = _Traces.of(given, found)
            traces.refuse_if_in_use()
        # Reading text leaves entries of its own, so the cache is looked at again afterwards.
        marks = np.concatenate([id_digests(given).to_numpy(), *traces.text_fingerprints()])
        with store_errors():
            models = versions_trained_on(open_store(), marks) if has_store() else None
        with holdings() as found:
            traces = _Traces.of(given, found, marks)
            traces.refuse_if_in_use()
            unmatched = traces.count_unmatched(given)
            shown = [own for own in traces.removable if own.size]
            frame, table = holdings_frame(shown), holdings_table("Removed", shown)
            vectors = sum(VectorStore(own.entries[0].path).forget(given, traces.owners) for own in traces.vectors)
            for own in traces.removable:
                own.remove()

    if shown:
        table.show()
    if vectors:
        terminal.say(f"Removed {vectors:,} document vectors, and kept the others.")
    if unmatched:
        terminal.warn(f"{unmatched:,} of the {len(given):,} ids are in no prepared data. Check how they are spelt.")
    terminal.say(_about_models(models))
    if traces.cases:
        terminal.say("Take them out of your own tables too, or the next command will prepare them again.")
    outcome = ForgetOutcome(
        folder=str(cache.root()),
        bytes=int(frame["bytes"].sum()),
        entries=frame.to_dicts(),
        vectors=vectors,
        unmatched=unmatched,
        models=None if models is None else list(models),
    )
    return outcome.with_frames(results=frame).showing([table])


@dataclass(frozen=True)
class _Traces:
    """Where some cases or patients are."""

    cases: dict[Path, np.ndarray]
    """Their rows, by the folder of prepared data."""
    owners: list[pl.DataFrame]
    """Of that data's documents."""
    removable: list[Holding]
    vectors: list[Holding]

    @classmethod
    def of(cls, ids: pl.Series, found: Sequence[Holding], marks: np.ndarray | None = None) -> Self:
        prepared = [entry for holding in found for entry in holding.entries if entry.is_prepared]
        rows = {entry.path: _rows(entry.path, ids) for entry in prepared}
        theirs = [entry for entry in prepared if (own := rows[entry.path]) is None or len(own)]
        cases = {path: own for path, own in rows.items() if own is not None and len(own)}
        related = {item for entry in theirs for item in entry.mark.get("sources", ())}
        related |= {f"data/{PreparedData(path).manifest.digest}" for path in cases}
        removable = []
        for holding in found:
            held = [entry for entry in holding.entries if entry in theirs]
            if holding.kind == EARLIER and held:
                # Nothing says which data an earlier release made its other entries from.
                rest = [entry for entry in holding.entries if not entry.is_prepared]
                removable.append(replace(holding, entries=[*held, *rest], uses=[]))
            elif held or holding.item in related or _may_hold(holding, marks):
                removable.append(holding)
        stores = [holding for holding in found if holding.kind == VECTORS]
        owners = [owners_of(PreparedData(path)) for path in cases] if stores else []
        return cls(cases, owners, removable, [h for h in stores if VectorStore(h.entries[0].path).holds(ids, owners)])

    def refuse_if_in_use(self) -> None:
        if user := next(filter(None, (own.user for own in (*self.removable, *self.vectors))), None):
            raise LupietError(
                f"A command on '{user}' is running, and may be using them. Nothing was removed. "
                "Run this again when it has ended, or stop it."
            )

    def count_unmatched(self, ids: pl.Series) -> int:
        theirs = (PreparedData(path).cases[rows] for path, rows in self.cases.items())
        found = pl.concat([ids.clear(), *(cases[name] for cases in theirs for name in ("case_id", "group"))])
        return int((~id_digests(ids).is_in(id_digests(found).implode())).sum())

    def text_fingerprints(self) -> list[np.ndarray]:
        """A model of an earlier release, or of another cache, knows its cases by their text alone."""
        return [fingerprints_of_text(PreparedData(path), rows) for path, rows in self.cases.items()]


def _rows(folder: Path, ids: pl.Series) -> np.ndarray | None:
    """None if the data is damaged, so that nothing shows whom it holds."""
    return PreparedData(folder).cases.filter(has_id(ids))["row"].to_numpy() if cache.is_intact(folder) else None


def _may_hold(holding: Holding, marks: np.ndarray | None) -> bool:
    """Data that was never finished cannot be searched."""
    entry = holding.entries[0]
    if holding.kind == MODEL and marks is not None:
        return not cache.is_intact(entry.path) or any(
            np.isin(np.load(f), marks).any() for f in entry.path.rglob(TRAINED_ON)
        )
    return holding.kind == UNFINISHED and entry.path.parent.name == "prepared"


def _about_models(models: dict[str, list[str]] | None) -> str:
    """`models` has each version's aliases, by its URI."""
    store = without_password(store_uri())
    if models is None:
        return f"There is no store at {store}, so no model was looked for. Run this again in the folder of the store."
    if not models:
        return f"No model in {store} is known to have been trained on them."
    versions = defaultdict(list)
    for uri, aliases in models.items():
        name, _, number = uri.removeprefix("models:/").rpartition("/")
        versions[name].append(number + "".join(f" @{alias}" for alias in aliases))
    lines = (f"  {name}: version {', '.join(numbers)}" for name, numbers in versions.items())
    return "\n".join([f"These models in {store} were trained on them, and have not been changed:", *lines])
