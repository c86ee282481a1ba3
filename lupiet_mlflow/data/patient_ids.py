"""Noticing a column of patients' ids that the config does not name as the `group`.

Left unnoticed, it would let a patient into two splits, and a returning patient's name into a vocabulary.
"""

import re
from collections import Counter
from contextlib import suppress

import polars as pl

from lupiet_mlflow.data.columns import fold
from lupiet_mlflow.data.rows import Rows
from lupiet_mlflow.data.tables import Table
from lupiet_mlflow.errors import DataError

FEWEST_PATIENTS = 10
MOST_CASES_EACH = 10
"""On average. A column with fewer values than these two allow is a ward or a service."""
_PATIENT = re.compile(
    r"(^|_)(mrn|(subject|patient|person|member|pat|pt|nhs|medical_?record)_?(id|key|no|num|number|name|mrn|#))\.?(_|$)"
    "|^patient$"
)
_ANY_ID = re.compile(r"(^|_)(id|key|no|nr|number|#)\.?$|^((full|last|family|sur)_?)?name$")
_DATE = r"^([12]\d{3}-?[01]\d-?[0-3]\d|\d\d?-\w+-\d{2,4})$"
_TEXT = (pl.String, pl.Categorical, pl.Enum)


def is_patient_id(name: str) -> bool:
    return bool(_PATIENT.search(_words(name)))


def suspects(table: Table, found: dict[str, str]) -> list[str]:
    """The columns with no role that could be patients' ids, by their names or their first values."""
    uses = Counter(map(fold, table.header))
    unused = [name for name in table.header if name not in found.values()]
    named = [name for name in unused if is_patient_id(name)]
    others = [name for name in unused if name and name not in named and uses[fold(name)] == 1]
    # A fault that matters is reported when the table is read.
    with suppress(DataError):
        if others:
            rows = next(table.batches([found["case_id"], *others]))
            plain = (name for name in others if (kind := rows.frame[name].dtype).is_numeric() or kind in _TEXT)
            named += [name for name in plain if _is_id(name, _pairs(rows, found["case_id"], name))]
    return named


def refuse_returning_patients(rows: Rows, case_id: str, columns: list[str]) -> None:
    for column in columns:
        pairs = _pairs(rows, case_id, column)
        patients = pairs["patient"].n_unique()
        many = patients >= max(FEWEST_PATIENTS, len(pairs) / MOST_CASES_EACH)
        if patients < len(pairs) and (is_patient_id(column) or (many and _is_id(column, pairs))):
            raise DataError(
                f"{rows.source}: column '{column}' looks like a patient's id and repeats across "
                f"cases, so a patient could land in two splits. Add {{group: {column}}} to "
                f"data.columns, or {{group: {case_id}}} if the cases are independent."
            )


def refuse_as_label(found: dict[str, str], source: str) -> None:
    for role, column in found.items():
        if role.startswith("label") and (column == found.get("group") or is_patient_id(column)):
            raise DataError(
                f"{source}: column '{column}' names patients, and cannot be a label, since classes are logged. "
                "Name the outcome's column."
            )


def _is_id(name: str, pairs: pl.DataFrame) -> bool:
    """One value for each case, under a name such as `customer_no`, or shaped like 40172 or P17."""
    if pairs.is_empty() or pairs["case"].is_duplicated().any():
        return False
    values = pairs["patient"]
    digits, rest = values.str.count_matches(r"\d"), values.str.replace_all(r"\d", "")
    numbered = (digits >= 5).all() or ((digits > 0).all() and rest.n_unique() == 1 and rest.str.contains(r"\pL").all())
    coded = values.str.contains(r"^[\w-]+$").all() and not values.str.contains(_DATE).all()
    return bool(_ANY_ID.search(_words(name)) or (numbered and coded))


def _pairs(rows: Rows, case_id: str, column: str) -> pl.DataFrame:
    return pl.DataFrame({"case": rows.text(case_id), "patient": rows.values(column)}).drop_nulls().unique()


def _words(name: str) -> str:
    return fold(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name))
