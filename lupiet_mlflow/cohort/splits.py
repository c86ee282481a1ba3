"""Training, validation and test. A group goes whole to one side."""

from datetime import date

import polars as pl

from lupiet_mlflow.documents.spool import fingerprints
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.files.rows import Rows
from lupiet_mlflow.sources.split_settings import SplitSettings

SPLITS = ("train", "validation", "test")
ENOUGH_TO_SCORE = 5
_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "development", "tuning"], "validation"),
    **dict.fromkeys(["test", "testing", "held_out", "holdout"], "test"),
}


def read_splits(cases: pl.DataFrame, column: str, source: str) -> pl.DataFrame:
    """Checks a given split. An unlabelled case that has none follows its group, or else trains."""
    rows = Rows(source, cases)
    split = cases["split"].str.to_lowercase().replace_strict(_SPELLINGS, default=None)
    needed = cases["split"].is_not_null() | cases["label"].is_not_null()
    rows.refuse(needed & split.is_null(), column, "must be train, validation or test.")
    cases = cases.with_columns(split=split)
    of_group = pl.col("split").drop_nulls().first().over("patient")
    rows.refuse(
        cases.select(pl.col("split") != of_group).to_series(),
        column,
        "puts a patient (group) in two splits. Give all of a patient's cases one split, "
        "or have them split for you with data.columns: {split: null}.",
    )
    return cases.with_columns(split=of_group.fill_null("train"))


def assign_splits(cases: pl.DataFrame, settings: SplitSettings) -> tuple[pl.DataFrame, str]:
    """Adds the `split` column, or the sides that a given one lacks. Also says why any case had to be left out."""
    if settings.by == "time":
        return _by_time(cases, settings), "of a patient first seen in an earlier period"
    cases = _one_side_each(cases) if "split" in cases.columns else cases.with_columns(split=pl.lit("train"))
    return _by_patient(cases, settings), "a copy of a case in another split"


def _by_patient(cases: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    given = set(cases["split"])
    shares = {side: getattr(settings, side) for side in ("test", "validation") if side not in given}
    shares = {side: share for side, share in shares.items() if share}
    draw = fingerprints(cases["patient"].cast(pl.Binary).to_list()) / 2.0**64
    drawn = cases.with_columns(draw=draw)
    hashed = _carve(drawn, pl.col("draw"), shares)
    common = _common_classes(cases["label"])
    if all(len(hashed.filter(split=side, label=label)) >= ENOUGH_TO_SCORE for side in shares for label in common):
        return hashed.drop("draw")
    return _carve(drawn, _place_in_stratum(common), shares).drop("draw")


def check_splits(cases: pl.DataFrame, source: str) -> None:
    labelled = cases.drop_nulls("label")
    trained = labelled.filter(split="train")["label"].unique().implode()
    for side in SPLITS:
        labels = labelled.filter(split=side)["label"]
        if labels.filter(labels.is_in(trained)).n_unique() < 2:
            raise DataError(
                f"{source}: the {side} split has {len(labels)} labelled cases, and fewer than two "
                "classes that training has too. Add cases, or change the split (data.splits)."
            )


def _one_side_each(cases: pl.DataFrame) -> pl.DataFrame:
    """A given split cannot know of copies under other ids. A labelled copy on a later side is left out."""
    side, unlabelled = pl.col("split").cast(pl.Enum(SPLITS)), pl.col("label").is_null()
    first_side = pl.col("split").sort_by(unlabelled, side).first().over("patient")
    return cases.filter(unlabelled | (pl.col("split") == first_side)).with_columns(split=first_side)


def _carve(cases: pl.DataFrame, place: pl.Expr, shares: dict[str, float]) -> pl.DataFrame:
    """Moves training cases to the other sides by their `place`, which lies between 0 and 1."""
    split, low = pl.col("split"), 0.0
    for side, share in shares.items():
        moved = (pl.col("split") == "train") & place.is_between(low, low + share, closed="left")
        split, low = pl.when(moved).then(pl.lit(side)).otherwise(split), low + share
    return cases.with_columns(split=split)


def _common_classes(labels: pl.Series) -> list[str]:
    """The two commonest, and any with 5% of cases."""
    counts = labels.drop_nulls().value_counts().sort("count", "label", descending=True)
    return counts.filter((pl.int_range(pl.len()) < 2) | (pl.col("count") >= pl.sum("count") / 20))["label"].to_list()


def _place_in_stratum(common: list[str]) -> pl.Expr:
    """Spreads the groups of each common class evenly. A group counts under the rarest of its labels.

    The rest keep their draw: spread evenly, a class of under five would never reach the first tenth.
    """
    label, draw = pl.col("label"), pl.col("draw")
    rarity = pl.when(label.is_not_null()).then(pl.len().over("label"))
    rarest = label.sort_by(rarity, label, nulls_last=True).first().over("patient")
    even = (draw.rank("dense").over(rarest, "split") - 0.5) / draw.n_unique().over(rarest, "split")
    return pl.when(rarest.is_in(common)).then(even).otherwise(draw)


def _by_time(cases: pl.DataFrame, settings: SplitSettings) -> pl.DataFrame:
    if "split" in cases.columns or cases["start"].has_nulls():
        raise DataError(
            "data.splits.by: time needs times, and no split column. Name a time or start column "
            "under data.columns, and ignore a split column with {split: null}."
        )
    start = pl.col("start")
    # The latest cases often have no outcome yet, and would fill a test set that cannot score them.
    labelled = start.filter(pl.col("label").is_not_null()).sort()

    def first(day: date | None, later_share: float) -> pl.Expr:
        if not later_share:
            return pl.lit(date.max)
        return pl.lit(day) if day else labelled.get((labelled.len() * (1 - later_share)).cast(int), null_on_oob=True)

    split = (
        pl.when(start >= first(settings.test_from, settings.test))
        .then(pl.lit("test"))
        .when(start >= first(settings.validation_from, settings.test + settings.validation))
        .then(pl.lit("validation"))
        .otherwise(pl.lit("train"))
    )
    # Following the patient back to an earlier side would put the future into training.
    first_side = pl.col("split").sort_by("start").first().over("patient")
    return cases.with_columns(split=split).filter(pl.col("split") == first_side)
