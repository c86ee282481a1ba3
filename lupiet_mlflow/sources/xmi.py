"""The concepts in cTAKES's XMI output."""

from collections import defaultdict
from pathlib import Path

import polars as pl

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.xml import parse_xml


def xmi_files(folder: Path) -> list[Path]:
    if not (found := sorted(folder.rglob("[!.]*.xmi"))):
        raise DataError(f"data.xmi: {folder} holds no .xmi file. Name the folder that cTAKES wrote.")
    return found


def with_xmi_concepts(cases: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Adds `concepts`. A file is named after its case, or lies in a folder that is."""
    known = set(cases["case_id"])
    concepts: dict[str, list[str]] = defaultdict(list)
    for place, path in enumerate(xmi_files(folder), 1):
        names = (path.stem, path.stem.removesuffix(".txt"), path.parent.name)
        if case := next((name for name in names if name in known), None):
            # A file's name is its case's id, so a message gives the file's place instead.
            concepts[case] += _mentions(path, f"{folder.name}, XMI file number {place} in name order")
    if not concepts:
        raise DataError(f"data.xmi: no file in {folder} is named after a case. Name each <case_id>.xmi.")
    joined = {case: " ".join(sorted(cuis)) for case, cuis in concepts.items()}
    return cases.with_columns(concepts=pl.col("case_id").replace_strict(joined, default=None))


def _mentions(path: Path, name: str) -> list[str]:
    """One CUI for each mention. A mention lists the same CUI once for each vocabulary that has it."""
    root = parse_xml(path, name)
    cuis = {
        element.get("{http://www.omg.org/XMI}id"): element.get("cui")
        for element in root
        if element.tag.endswith("UmlsConcept")
    }
    mentions = ({cuis.get(ref) for ref in element.get("ontologyConceptArr", "").split()} for element in root)
    return [cui for mention in mentions for cui in mention if cui] or [cui for cui in cuis.values() if cui]
