"""Noticing a column of patients' ids that the config does not name as the `group`.

Left unnoticed, it would let a patient into two splits, and a returning patient's name into a vocabulary.
"""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

from lupiet_mlflow.data.columns import fold
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.data.spool import Spool
from lupiet_mlflow.data.tables import Table
from lupiet_mlflow.errors import DataError

FEWEST_PATIENTS = 10
MOST_CASES_EACH = 10
"""On average. A column with fewer values than these two allow is a ward or a service."""
SAMPLE_CASES, SAMPLE_BYTES = 2000, 10_000
_WHO = r"(subject|patient|person|member|pat|pt|nhs|medical_?record)_?"
_DISGUISED = r"(_(id|hash|deid|anon|pseud|mask|enc)[a-z]*)?"
_PATIENT = re.compile(
    rf"(^|_)((mrn|{_WHO}(id|key|number|name|mrn|#))\.?(_|$)|{_WHO}(no|num){_DISGUISED}\.?$)|^patient$"
)
_ANY_ID = re.compile(r"(^|_)(id|key|no|nr|number|#)\.?$|^((full|last|family|sur)_?)?name$")
_DATE = r"^([12]\d{3}-?[01]\d(-?[0-3]\d)?|\d\d?-\w+-\d{2,4})$"


def is_patient_id(name: str) -> bool:
    return bool(_PATIENT.search(_words(name)))


def refuse_as_label(found: dict[str, str], source: str) -> None:
    for role, column in found.items():
        if role.startswith("label") and (column == found.get("group") or is_patient_id(column)):
            raise DataError(
                f"{source}: column '{column}' names patients, and cannot be a label, since classes are logged. "
                "Name the outcome's column."
            )


def suspects(table: Table, found: dict[str, str]) -> list[str]:
    """The columns with no role that could be patients' ids, by their names or their first values."""
    uses = Counter(map(fold, table.header))
    unused = [name for name in table.header if name not in found.values()]
    named = [name for name in unused if is_patient_id(name)]
    others = [name for name in unused if name and name not in (*named, *table.compound) and uses[fold(name)] == 1]
    if others:
        rows = next(table.batches([found["case_id"], *others]))
        named += [name for name in others if _could_be_ids(name, _pairs(rows, found["case_id"], name))]
    return named


@dataclass(frozen=True)
class Suspects:
    rows: Rows
    case_id: str
    columns: list[str]

    def refuse_returning_patients(self, documents: pl.DataFrame, spool: Spool) -> None:
        """A postcode or a bed looks like an id too. So unless its name tells, the text has to."""
        for column in self.columns:
            pairs = _pairs(self.rows, self.case_id, column)
            patients = pairs["patient"].n_unique()
            many = patients >= max(FEWEST_PATIENTS, len(pairs) / MOST_CASES_EACH)
            if patients < len(pairs) and (
                is_patient_id(column) or (many and _share_own_words(pairs, documents, spool))
            ):
                raise DataError(
                    f"{self.rows.source}: column '{column}' looks like a patient's id and repeats across cases, so a "
                    f"patient could land in two splits. If it is one, add {{group: {column}}} to data.columns. "
                    f"If the cases are independent, add {{group: {self.case_id}}}."
                )


def _could_be_ids(name: str, pairs: pl.DataFrame) -> bool:
    """One value for each case, under a name such as `customer_no`, or mostly shaped like 40172 or P17."""
    if pairs.is_empty() or pairs["case_id"].is_duplicated().any():
        return False
    value = pl.col("patient")
    shaped = value.str.contains(r"^[\w-]*(\d{5}|\pL[\w-]*\d|\d-\d)[\w-]*$") & ~value.str.contains(_DATE)
    return bool(_ANY_ID.search(_words(name)) or pairs.select(shaped.mean()).item() > 0.9)


def _share_own_words(pairs: pl.DataFrame, documents: pl.DataFrame, spool: Spool) -> bool:
    """Whether words are confined to the cases of one value, as a name is, more often than by chance."""
    pairs = pairs.sort(pl.col("patient").is_unique(), "patient", "case_id").head(SAMPLE_CASES)
    size = pl.col("size")
    sample = documents.join(pairs, on="case_id").sort("fingerprint")
    sample = sample.filter((size.cum_sum() - size).over("case_id") < SAMPLE_BYTES)
    words = pl.Series(spool.texts(sample)).str.to_lowercase().str.extract_all(r"\w{3,}")
    # Words with the same cases, as in a copied paragraph, are one piece of evidence.
    found = (
        sample.select("case_id", "patient", word=words)
        .explode("word")
        .drop_nulls()
        .group_by("word")
        .agg(pl.col("case_id").unique().sort(), confined=pl.n_unique("patient") == 1)
        .unique("case_id")
        .select("confined", cases=pl.col("case_id").list.len())
    )
    sizes = sample.group_by("patient").agg(pl.n_unique("case_id"))["case_id"].to_numpy()
    cases, confined = found["cases"].to_numpy(), found["confined"].to_numpy()
    for fewest in (2, 3):
        counted = (cases >= fewest) & (cases <= MOST_CASES_EACH)
        k, times = np.unique(cases[counted], return_counts=True)
        by_chance = times @ (special.comb(sizes[:, None], k).sum(axis=0) / special.comb(sizes.sum(), k))
        if (observed := confined[counted].sum()) and special.pdtrc(observed - 1, by_chance) < 0.002:
            return True
    return False


def _pairs(rows: Rows, case_id: str, column: str) -> pl.DataFrame:
    return pl.DataFrame({"case_id": rows.text(case_id), "patient": rows.values(column)}).drop_nulls().unique()


def _words(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
