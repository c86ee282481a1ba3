"""Which codes an encoder learns to predict."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import Field, field_validator

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.settings import OneOrMore, Settings
from lupiet_mlflow.sources.codes import SYSTEMS, category, spell_system, whole_code

# AHRQ's ICD-9-CM codes, from HCUP. Dligach et al. cite AHRQ, and list no codes.
AHRQ = {
    "opioid": "30400 30401 30402 30470 30471 30472 30550 30551 30552 96500 96501 96502 96509 9701 "
    "E8500 E8501 E8502 E9350 E9351 E9352 E9401",
    "alcohol": "2910 2911 2912 2913 2914 2915 2918 29181 29182 29189 2919 30300 30301 30302 30303 "
    "30390 30391 30392 30393 30500 30501 30502 30503 3575 4255 5353 53530 53531 5710 5711 5712 "
    "5713 76071 9800",
}


class CodeSettings(Settings):
    min_cases: int | None = Field(None, ge=1)
    """How many cases must have a code. By default 1 in 120 and at least 5; with `only`, 3."""
    only: OneOrMore[str] = ()
    """For a phenotype-specific encoder: codes or prefixes, as in `icd10cm:F11`, or AHRQ's `opioid`
    or `alcohol`. These are not collapsed."""

    @field_validator("only")
    @classmethod
    def _spelt(cls, entries: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_spell_entry, entries))


def code_targets(codes: pl.Series, counted: np.ndarray, settings: CodeSettings) -> tuple[list[str], np.ndarray]:
    """The codes to predict, chosen on the `counted` rows, and which of them each case has."""
    pairs = _pairs(codes, collapsed=not settings.only)
    if settings.only:
        pairs = pairs.filter(pl.col("code").is_in(_matching(pairs["code"].unique(), settings.only)))
    least = settings.min_cases or (3 if settings.only else max(5, round(len(counted) / 120)))
    counts = pairs.filter(pl.col("row").is_in(counted.tolist()))["code"].value_counts()
    names = sorted(counts.filter(pl.col("count").is_between(least, len(counted) - 1))["code"])
    if not names:
        raise DataError(
            f"codes.min_cases is {least}, which leaves no code: the commonest is in "
            f"{counts['count'].to_numpy().max(initial=0)} of {len(counted):,} cases. Lower it."
        )
    return names, has_codes(codes, names, collapsed=not settings.only)


def has_codes(codes: pl.Series, names: Sequence[str], *, collapsed: bool) -> np.ndarray:
    """[cases, names], from each case's list of codes."""
    pairs = _pairs(codes, collapsed=collapsed)
    if not collapsed:
        _refuse_cut_codes(names, pairs["code"].unique())
    kept = pairs.filter(pl.col("code").is_in(names))
    truth = np.zeros((len(codes), len(names)), bool)
    truth[kept["row"].to_numpy(), kept["code"].cast(pl.Enum(names)).to_physical().to_numpy()] = True
    return truth


def _pairs(codes: pl.Series, *, collapsed: bool) -> pl.DataFrame:
    pairs = codes.to_frame("code").with_row_index("row").explode("code").drop_nulls()
    return pairs.with_columns(category(pl.col("code"))).unique() if collapsed else pairs


def _refuse_cut_codes(wanted: Sequence[str], present: pl.Series) -> None:
    """A spreadsheet turns 304.00 into 304. That keeps a code's category, so it matters only to whole codes."""
    if present.str.contains(r"^icd9(cm:\d{3,4}|proc:\d{2,3})0$").any():
        return
    for code in (code for code in wanted if code not in present):
        if re.fullmatch(r"icd9\w+:\d+0", code) and present.is_in({code[:-1], code.removesuffix("00")} - {code}).any():
            raise DataError(
                f"The data lacks {code}, and has it without its last zeros, which a spreadsheet or a column of "
                "numbers drops. Export the codes again as text."
            )


def _spell_entry(entry: str) -> str:
    if entry.lower() in AHRQ:
        return entry.lower()
    system, code = entry.split(":", 1) if ":" in entry else ("", entry)
    system = spell_system(pl.Series([system]))[0]
    if system and system not in SYSTEMS and code.strip():
        return f"{system}:{pl.select(whole_code(pl.lit(code.strip().removesuffix('*')))).item()}"
    if not re.fullmatch(r"[0-9A-Z]{1,7}", code := re.sub(r"[.\s]|\*$", "", code).upper()):
        raise ValueError(
            f"'{entry}' is not a code or a prefix, such as icd10cm:F11 or meddra:Pyrexia, nor one of {', '.join(AHRQ)}."
        )
    return f"{system}:{code}".removeprefix(":")


def _matching(present: pl.Series, entries: tuple[str, ...]) -> list[str]:
    found: list[str] = []
    for entry in entries:
        if entry in AHRQ:
            listed = [f"icd9cm:{code}" for code in AHRQ[entry].split()]
            _refuse_cut_codes(listed, present)
            found += present.filter(present.is_in(listed)).to_list()
            continue
        _refuse_cut_codes([entry] if ":" in entry else [f"{system}:{entry}" for system in SYSTEMS], present)
        matches = present.filter(present.str.starts_with(entry) if ":" in entry else present.str.contains(f":{entry}"))
        if len(systems := sorted({code.partition(":")[0] for code in matches})) > 1:
            raise DataError(
                f"codes.only: '{entry}' matches codes of {' and '.join(systems)}, where it means "
                f"different things. Write {systems[0]}:{entry} or {systems[1]}:{entry}."
            )
        found += matches.to_list()
    if not found:
        systems = sorted({code.partition(":")[0] for code in present})
        raise DataError(
            f"codes.only matches no code in the data, which has codes of {', '.join(systems)}. "
            "Check the list. AHRQ's lists are of icd9cm."
        )
    return found
