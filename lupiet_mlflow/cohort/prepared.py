"""Prepared data: a cohort's timelines in order and split, kept in the cache as a `DatasetDict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
import pyarrow as pa

from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.cohort.windows import Window
from lupiet_mlflow.documents.flow import OF_A_CASE_LEFT_OUT, Flow
from lupiet_mlflow.documents.layout import Layout
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.settings import Settings
from lupiet_mlflow.threads import read_ahead

if TYPE_CHECKING:
    from datasets import DatasetDict

FORMAT = 2
BATCH_BYTES = 24 * 2**20
_SCHEMA = pa.schema(
    {"case_id": pa.string(), "group": pa.string(), "label": pa.string(), "text": pa.list_(pa.large_string())}
)


class Manifest(Settings):
    format: int = FORMAT
    digest: str
    """Depends on the content alone: not on file formats, column names or the order of rows."""
    cases_source: str
    layout: Layout
    flow: Flow
    """Without what `cohorts` counts."""
    cohorts: dict[str, dict[str, int]] = {}
    """For each early window, how many cases its cohort left out, by the reason."""
    retrospective: bool
    synthetic: bool
    remarks: tuple[str, ...] = ()
    differs_from_format_1: bool = False
    """Format 1 kept other documents from the same files, so its fingerprints of whole cases may not match."""


@dataclass(frozen=True)
class PreparedData:
    folder: Path

    @cached_property
    def manifest(self) -> Manifest:
        return Manifest.model_validate_json((self.folder / "manifest.json").read_bytes())

    @cached_property
    def cases(self) -> pl.DataFrame:
        """One row for each case. `row` is its anonymous ordinal, and `person` its patient's."""
        return pl.read_parquet(self.folder / "cases.parquet", glob=False)

    @cached_property
    def documents(self) -> pl.DataFrame:
        """The columns of `timelines.arrange`, by `row` and then in reading order."""
        return pl.read_parquet(self.folder / "documents.parquet", glob=False)

    @cached_property
    def first_documents(self) -> np.ndarray:
        """Where each case starts in `documents`."""
        counts = self.cases["documents"].cast(pl.Int64)
        return (counts.cum_sum() - counts).to_numpy()

    @property
    def whole(self) -> PreparedData:
        """With one row for each case, as it was prepared."""
        return self

    @property
    def case_rows(self) -> np.ndarray:
        """For each row, its case's in `whole`."""
        return np.arange(len(self.cases))

    def labels_of_cases(self) -> pl.Series:
        """For each of `whole`. With a horizon, a case has the outcome if it came within that at any moment."""
        return self.cases["label"]

    def dataset(self) -> DatasetDict:
        """One row for each case, with the list of its documents under `text`."""
        from datasets import DatasetDict

        return DatasetDict.load_from_disk(self.folder / "dataset")

    def cohort(self, window: Window) -> np.ndarray:
        """Whether each case is in an early window's cohort."""
        if self.manifest.format == 1:  # Its windows shared one cohort.
            return np.ones(len(self.cases), bool)
        return self.cases["windows"].list.contains(str(window)).to_numpy()

    def flow(self, window: Window) -> Flow:
        """From all that was read to an early window's cohort."""
        documents = {OF_A_CASE_LEFT_OUT: int(self.cases["documents"].filter(~self.cohort(window)).sum())}
        return self.manifest.flow + Flow({"cases": self.manifest.cohorts.get(str(window), {}), "documents": documents})

    def counts(self, window: Window) -> np.ndarray:
        """How many documents of each case a window holds."""
        rows = self.documents.filter(window.holds())["row"].to_numpy()
        return np.bincount(rows, minlength=len(self.cases))

    def texts(self) -> Iterator[pl.Series]:
        """The text of `documents`, in batches. Unlike a memory map, this holds one at a time."""
        for part in self.whole.cases["part"].unique(maintain_order=True):
            with pa.OSFile(str(_arrow_file(self.folder, part))) as file:
                for batch in pa.ipc.open_stream(file):
                    yield pl.Series(batch["text"].flatten())

    def batches(self, window: Window, wanted: pl.Series) -> Iterator[Cases]:
        """The `wanted` cases that have text in a window. There is one flag for each case."""
        cases = self.cases.with_columns(documents=self.counts(window))
        documents = self.documents.select("row", keep=window.holds() & pl.lit(wanted).gather("row"))
        first = 0
        for texts in self.texts():
            batch, first = documents.slice(first, len(texts)), first + len(texts)
            rows = batch.filter("keep")["row"].unique(maintain_order=True)
            if len(rows):
                yield Cases(cases[rows], texts.filter(batch["keep"]))

    def cases_in(self, window: Window) -> Cases:
        """All at once."""
        texts = pl.concat(self.texts()).filter(self.documents.select(window.holds()).to_series())
        return Cases(self.cases.with_columns(documents=self.counts(window)), texts)


def write(folder: Path, manifest: Manifest, cases: pl.DataFrame, documents: pl.DataFrame, spool: Spool) -> None:
    (folder / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    cases.write_parquet(folder / "cases.parquet")
    documents.drop("offset").write_parquet(folder / "documents.parquet")

    parts = cases.partition_by("part", as_dict=True)
    _describe_dataset(folder, [str(part) for (part,) in parts])
    ends = np.cumsum(np.r_[0, cases["documents"].to_numpy()])

    def with_text(batch: pl.DataFrame) -> pa.Table:
        bounds = ends[batch["row"][0] : batch["row"][-1] + 2]
        text = spool.texts(documents[int(bounds[0]) : int(bounds[-1])])
        lists = pa.ListArray.from_arrays((bounds - bounds[0]).astype(np.int32), text)
        return batch.select(_SCHEMA.names[:-1]).to_arrow().append_column("text", lists).cast(_SCHEMA)

    for (part,), members in parts.items():
        with pa.ipc.new_stream(str(_arrow_file(folder, str(part))), _SCHEMA) as writer:
            for table in read_ahead(map(with_text, batches_of_cases(members))):
                writer.write(table)


def batches_of_cases(cases: pl.DataFrame) -> list[pl.DataFrame]:
    """Runs of whole cases, each with about `BATCH_BYTES` of text by the `size` column."""
    batch = pl.col("size").cum_sum() // BATCH_BYTES
    return cases.with_columns(batch=batch).partition_by("batch", include_key=False)


def _describe_dataset(folder: Path, parts: Sequence[str]) -> None:
    """Has `datasets` write its metadata around empty tables, whose rows are then streamed in.

    Saving the full dataset through it would copy all the text again, and map it into memory.
    """
    import datasets

    datasets.disable_progress_bars()
    empty = datasets.DatasetDict({part: datasets.Dataset(_SCHEMA.empty_table()) for part in parts})
    empty.save_to_disk(folder / "dataset", num_shards=dict.fromkeys(parts, 1))


def _arrow_file(folder: Path, part: str) -> Path:
    """By its name, since `Dataset.map` writes files of its own beside it."""
    return folder / "dataset" / part / "data-00000-of-00001.arrow"
