"""The i2b2 2008 obesity challenge: discharge summaries and judgements, in XML."""

from pathlib import Path
from typing import Literal

import polars as pl

from lupiet_mlflow.documents.columns import LABEL_PREFIX
from lupiet_mlflow.documents.layout import Layout, LayoutReader
from lupiet_mlflow.documents.spool import Spool
from lupiet_mlflow.errors import DataError, did_you_mean
from lupiet_mlflow.files.durations import Duration
from lupiet_mlflow.files.rows import ROW, Rows
from lupiet_mlflow.files.xml import parse_xml
from lupiet_mlflow.settings import ConfigPath, OneOrMore
from lupiet_mlflow.sources.source import Source, Timelines
from lupiet_mlflow.sources.split_settings import SplitSettings
from lupiet_mlflow.sources.xmi import with_xmi_concepts, xmi_files


class I2b2(Source):
    source: Literal["i2b2"] = "i2b2"
    path: ConfigPath
    """The folder of the records' and judgements' XML. Records in a file named `*test*` are the test set."""
    judgements: Literal["intuitive", "textual"] = "intuitive"
    """Which of the challenge's two tasks."""
    labels: OneOrMore[str] = ()
    """The diseases. By default, all."""
    xmi: ConfigPath | None = None
    """A folder of cTAKES output, with each record's concepts in `<id>.xmi`."""

    def files(self) -> list[Path]:
        return self._xml_files() + (xmi_files(self.xmi) if self.xmi else [])

    def split_settings(self) -> SplitSettings:
        return self.splits.with_defaults(validation=0, test=0)

    def read(self, spool: Spool, window_length: Duration | None) -> Timelines:
        records: list[tuple[str | None, str | None, str]] = []
        judged: list[tuple[str | None, str | None, str | None]] = []
        for path in self._xml_files():
            root, split = parse_xml(path, path.name), "test" if "test" in path.name.lower() else "train"
            records += [
                (d.get("id"), d.findtext("text"), split) for d in root.iter("doc") if d.find("text") is not None
            ]
            judged += [
                (doc.get("id"), disease.get("name"), doc.get("judgment"))
                for diseases in root.iter("diseases")
                if diseases.get("source") == self.judgements
                for disease in diseases.iter("disease")
                for doc in disease.iter("doc")
            ]
        if not (records and judged):
            raise DataError(
                f"{self.path} holds {len(records)} records and {len(judged)} {self.judgements} "
                "judgements. Put the XML files of both in it."
            )
        columns = {"case_id": "id", "text": "text", "split": "split"}
        reader = LayoutReader(Layout(columns=columns | ({"concepts": "concepts"} if self.xmi else {})))
        frame = pl.DataFrame(records, dict.fromkeys(columns.values(), pl.String), orient="row")
        rows = Rows.numbered(f"the records in {self.path.name}", frame)
        cases = reader.one_row_per_case(reader.case_columns(rows), rows.source)
        cases = cases.join(self._labels(judged), on="case_id", how="full", coalesce=True)
        cases = cases.with_columns(pl.col(ROW).fill_null(0), pl.col("split").fill_null("train"))
        return Timelines(
            documents=spool.add(reader.documents(reader.wanted(rows))),
            cases=with_xmi_concepts(cases, self.xmi) if self.xmi else cases,
            layout=reader.layout,
            flow=reader.flow,
            documents_source=rows.source,
            cases_source=rows.source,
        )

    def _labels(self, judged: list[tuple[str | None, str | None, str | None]]) -> pl.DataFrame:
        frame = pl.DataFrame(judged, dict.fromkeys(["case_id", "disease", "class"], pl.String), orient="row")
        frame = frame.drop_nulls().unique()
        diseases = {name.lower(): name for name in sorted(set(frame["disease"]))}
        for name in self.labels:
            if name.lower() not in diseases:
                raise DataError(f"data.labels: no judgement is of '{name}'.{did_you_mean(name, diseases.values())}")
        if len(twice := frame.filter(pl.struct("case_id", "disease").is_duplicated())):
            raise DataError(
                f"{self.path.name}: a record has two different judgements of {twice['disease'][0]}. "
                "Keep one release of the judgements."
            )
        chosen = [diseases[name.lower()] for name in self.labels or diseases]
        return frame.group_by("case_id").agg(
            pl.col("class").filter(pl.col("disease") == name).first().alias(LABEL_PREFIX + name) for name in chosen
        )

    def _xml_files(self) -> list[Path]:
        return sorted(self.path.rglob("[!.]*.xml"))
