"""eRisk 2018: each subject's posts in ten chunks of XML, and a truth file."""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Literal

import polars as pl

from lupiet_mlflow.documents.layout import Layout, LayoutReader
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.opening import open_text
from lupiet_mlflow.files.rows import ROW, Rows
from lupiet_mlflow.files.xml import parse_xml
from lupiet_mlflow.settings import ConfigPath, OneOrMore
from lupiet_mlflow.sources.source import Source, Timelines

CHUNKS = 10
_COLUMNS = {"case_id": "ID", "text": "TEXT", "time": "DATE"}


class ERisk(Source):
    source: Literal["erisk"] = "erisk"
    path: ConfigPath
    """A folder with the chunks' folders anywhere below it. All subjects are pooled."""
    truth: OneOrMore[ConfigPath] = ()
    """Files with a subject and 0 or 1 on each line. By default, each `*truth*.txt` below `path`."""

    def files(self) -> list[Path]:
        return [*(path for _, path in self._chunk_files()), *self._truth_files()]

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        reader = LayoutReader(Layout(columns=_COLUMNS))
        documents = []
        for chunk, files in groupby(self._chunk_files(), key=lambda found: found[0]):
            posts = [post for place, (_, path) in enumerate(files, 1) for post in _posts(path, place)]
            frame = pl.DataFrame(posts, dict.fromkeys(_COLUMNS.values(), pl.String), orient="row")
            rows = Rows.numbered(f"the posts of chunk {chunk}", frame)
            documents.append(spool.add(reader.documents(reader.wanted(rows))).with_columns(chunk=chunk))
        posted = pl.concat(documents)
        cases = self._labels().join(posted.select("case_id").unique(), on="case_id", how="full", coalesce=True)
        return Timelines(
            documents=posted,
            cases=cases.with_row_index(ROW, offset=1),
            layout=reader.learnt_layout,
            flow=reader.flow,
            documents_source=self.path.name,
            cases_source=self._truth_files()[0].name,
        )

    def _chunk_files(self) -> list[tuple[int, Path]]:
        found = sorted(
            (int(match[1]), path)
            for path in self.path.rglob("*.xml")
            if (match := re.fullmatch(r"chunk[ _]?(\d\d?)", path.parent.name.lower())) and not path.name.startswith(".")
        )
        if (chunks := {chunk for chunk, _ in found}) != set(range(1, CHUNKS + 1)):
            raise DataError(
                f"{self.path} must hold folders chunk1 to chunk{CHUNKS} of XML files, and holds "
                f"{sorted(chunks) or 'none'}. Name the folder above them in data.path."
            )
        return found

    def _truth_files(self) -> list[Path]:
        found = list(self.truth) or sorted(
            path for path in self.path.rglob("*truth*.txt") if not path.name.startswith(".")
        )
        if not found:
            raise DataError(f"{self.path} holds no truth file. Name it in data.truth.")
        return found

    def _labels(self) -> pl.DataFrame:
        labels: dict[str, str] = {}
        for path in self._truth_files():
            with open_text(path) as file:
                lines = [(row, line.split()) for row, line in enumerate(file, 1) if line.strip()]
            for row, fields in lines:
                if fields[1:] not in (["0"], ["1"]):
                    raise DataError(f"{path.name}, row {row}: write a subject, a space, and 0 or 1.")
                if labels.setdefault(fields[0], fields[1]) != fields[1]:
                    raise DataError(f"{path.name}, row {row}: the subject has two labels. Keep one.")
        return pl.DataFrame(list(labels.items()), {"case_id": pl.String, "label": pl.String}, orient="row")


def _posts(path: Path, place: int) -> Iterator[tuple[str, str, str | None]]:
    # A file's name is its subject's id, so a message gives the file's place instead.
    name = f"{path.parent.name}, XML file number {place} in name order"
    individual = parse_xml(path, name)
    subject = individual.findtext("ID", "").strip()
    if not subject:
        raise DataError(f"{name}: INDIVIDUAL has no ID. Restore the file from the collection.")
    for writing in individual.iter("WRITING"):
        parts = (writing.findtext(tag, "").strip() for tag in ("TITLE", "TEXT"))
        yield subject, "\n".join(parts), writing.findtext("DATE")
