"""Codes. Each is written `system:CODE`, so that no two systems' codes are confused."""

from dataclasses import dataclass

import polars as pl

from lupiet_mlflow.files.rows import Rows


@dataclass(frozen=True)
class System:
    pattern: str
    """Of a whole code, in upper case and without its dot."""
    category: str
    """Of the start of a code that names its category."""
    digits_before_dot: int = 0
    """Restores the leading zeros that a spreadsheet drops, as from 038.9."""
    doubtful_digits: int = 0
    """A code of only digits, and no more than these, may be another that has lost its leading zeros."""


SYSTEMS = {
    "icd9cm": System(r"\d{3,5}|V\d{2,4}|E\d{3,4}", r"E...|...", 3, 3),
    "icd9proc": System(r"\d{2,4}", r"..", 2, 3),
    "icd10cm": System(r"[A-Z][0-9A-Z]{2,6}", r"..."),
    "icd10pcs": System(r"[0-9A-Z]{3,7}", r"...", doubtful_digits=6),
    "cpt": System(r"\d{4}[0-9A-Z]|[A-Z]\d{4}", r"..."),
}
UNNAMED_SYSTEM = "code"


def spell_codes(systems: pl.Series, codes: pl.Series) -> pl.Series:
    """`system:CODE`, or null where the code is not one of its system. With no rules, any text is a code."""
    system, code = pl.col("system"), pl.col("code").str.to_uppercase().str.replace_all(r"\s", "")

    def spelt(name: str, rules: System) -> pl.Expr:
        whole = code.str.extract(r"^(\d+)\.").str.zfill(rules.digits_before_dot)
        bare = pl.coalesce(whole + code.str.extract(r"\.(.*)"), code.str.replace(r"\.", ""))
        # In 4019.0 the dot is a float's, and the code is not 401.90.
        dot_in_place = (whole.str.len_chars() == rules.digits_before_dot).fill_null(True)
        return pl.when(system == name, dot_in_place, bare.str.contains(f"^(?:{rules.pattern})$")).then(
            f"{name}:" + bare
        )

    frame = pl.DataFrame({"system": systems, "code": codes})
    as_given = pl.when(~system.is_in(SYSTEMS)).then(system + ":" + whole_code(pl.col("code")))
    return frame.select(code=pl.coalesce(*(spelt(*rules) for rules in SYSTEMS.items()), as_given)).to_series()


def whole_code(code: pl.Expr) -> pl.Expr:
    """Of a system that has no rules here, such as MedDRA or SNOMED CT."""
    return code.str.to_uppercase().str.replace_all(r"\s+", " ")


def read_codes(rows: Rows, system_column: str, code_column: str, *, trusted: bool = False) -> pl.Series:
    systems = spell_system(rows.text(system_column))
    given = rows.values(code_column)
    named = systems.str.contains(r"^\p{L}[^:]*$").fill_null(False)
    rows.refuse(given.is_not_null() & ~named, system_column, f"must name a system, such as {', '.join(SYSTEMS)}.")
    problem = "has been rounded by a spreadsheet, as in 1.23E+15. Export the codes again as text."
    rows.refuse(given.str.contains(r"^\d\.\d+[eE]\+\d+$").fill_null(False), code_column, problem)
    if not trusted:
        refuse_lost_zeros(rows, code_column, systems)
    codes = spell_codes(systems, given)
    rows.refuse(
        given.is_not_null() & codes.is_null(),
        code_column,
        "is not a code of the row's system. Check the system, and that no leading zero was lost.",
    )
    return codes


def refuse_lost_zeros(rows: Rows, column: str, systems: pl.Series) -> None:
    """As a number, sepsis (0389) becomes hearing loss (389). Any real list of such codes has some that start with 0."""
    for name, rules in SYSTEMS.items():
        own = pl.select(pl.when(systems == name).then(rows.values(column))).to_series()
        digits = own.str.extract(r"^(\d+)$").str.len_chars()
        short = digits <= rules.doubtful_digits
        if rows.frame[column].dtype.is_numeric() and rules.doubtful_digits:
            doubtful = own.is_not_null()
        elif own.str.contains(r"^0[\d.]+$").any() or own.str.contains(".", literal=True).any():
            continue
        else:
            # Where all are of one length, they are categories.
            doubtful = short & (own.str.len_chars().drop_nulls().n_unique() > 1)
        rows.refuse(
            doubtful,
            column,
            f"may have lost zeros, as {name} codes do in a spreadsheet or a column of numbers, which turns them into "
            "other codes. Export them again as text. If they are right as they are, add {trust_codes: true} to data.",
        )


def spell_system(names: pl.Series) -> pl.Series:
    return names.str.to_lowercase().str.replace_all(r"[\s_-]", "")


def category(code: pl.Expr) -> pl.Expr:
    """Each code collapsed by its own system's rule, or whole if there is none."""
    collapsed = (code.str.extract(f"^({name}:(?:{rules.category}))") for name, rules in SYSTEMS.items())
    return pl.coalesce(*collapsed, code)


def with_codes(cases: pl.DataFrame, codes: pl.DataFrame) -> pl.DataFrame:
    """Adds each case's sorted list of `codes`, from rows of `case_id` and `code`."""
    lists = codes.drop_nulls().group_by("case_id").agg(codes=pl.col("code").unique().sort())
    return cases.join(lists, on="case_id", how="left", maintain_order="left")
