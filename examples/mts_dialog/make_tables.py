"""Makes the two tables from MTS-Dialog (Ben Abacha, Yim, Fan and Lin, 2023; CC BY 4.0).

    git clone https://github.com/abachaa/MTS-Dialog
    python examples/mts_dialog/make_tables.py MTS-Dialog

A case is a short doctor-patient dialogue, written to match one section of a sample note. Its label
is that section's header, and its documents are its turns.
"""

import sys
from pathlib import Path

import polars as pl

SPLITS = {"TrainingSet": "train", "ValidationSet": "validation", "TestSet": "test"}
SPEAKER = r"(?i)\b(doctor|patient|guest_\w+?)_?\d*:"


def main(repository, folder=Path(__file__).parent / "data"):
    dialogues = pl.concat(
        pl.read_csv(path).select(
            "dialogue", case_id=pl.format("{}-{}", pl.lit(path.stem), "ID"), label="section_header", split=pl.lit(split)
        )
        for name, split in SPLITS.items()
        for path in sorted(repository.glob(f"Main-Dataset/*{name}*.csv"))
    )
    turns = (
        dialogues.select("case_id", text=pl.col("dialogue").str.replace_all(SPEAKER, "\0").str.split("\0"))
        .explode("text")
        .with_columns(pl.col("text").str.replace_all(r"\s+", " ").str.strip_chars())
        .filter(pl.col("text") != "")
        .with_columns(turn=pl.int_range(pl.len()).over("case_id"))
    )
    folder.mkdir(exist_ok=True)
    dialogues.drop("dialogue").write_parquet(folder / "cases.parquet")
    turns.write_parquet(folder / "documents.parquet")
    print(f"Wrote {len(dialogues):,} cases and {len(turns):,} documents to {folder}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
