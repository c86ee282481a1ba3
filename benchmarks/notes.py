"""Synthetic notes with the shape of MIMIC-III's: about 2 kB each, in no order, with quotes and line breaks."""

from datetime import datetime

import numpy as np
import polars as pl

from benchmarks.harness import zipf

NOTES_PER_ADMISSION, WORDS_PER_NOTE, DISTINCT = 36, 300, 200_000
_MARKS = ["", "", "", "", "", "", "", "", "", ",", ".", ":", "\n", ".\n", "/", '"']


def write_mimic(folder, notes, words_per_note=WORDS_PER_NOTE, seed=0):
    rng, count = np.random.default_rng(seed), notes // NOTES_PER_ADMISSION
    letters = np.array(list("etaoinshrdlcumwfgypb01258"))
    words = ["".join(rng.choice(letters, 2 + int(np.log(rank + 1) / 2) + rank % 3)) for rank in range(DISTINCT)]
    pieces = pl.Series([(w.title() if n % 16 == 8 else w) + _MARKS[n % 16] for w in words for n in range(16)])
    intime = pl.lit(datetime(2150, 1, 1)) + pl.duration(hours="HADM_ID")
    stays = pl.DataFrame(
        {"HADM_ID": np.arange(count) + 100_000, "HOSPITAL_EXPIRE_FLAG": (rng.random(count) < 0.11).astype(int)}
    )
    stays = stays.with_columns(
        SUBJECT_ID=pl.col("HADM_ID") * 4 // 5,
        INTIME=intime,
        OUTTIME=intime + pl.duration(days=5),
        DISCHTIME=intime + pl.duration(days=10),
        DEATHTIME=pl.lit(None, pl.String),
        DOB=datetime(2100, 1, 1),
    )
    for name in ("ICUSTAYS", "ADMISSIONS", "PATIENTS"):
        stays.unique("SUBJECT_ID" if name == "PATIENTS" else "HADM_ID").write_csv(
            folder / f"{name}.csv", datetime_format="%F %T"
        )

    with (folder / "NOTEEVENTS.csv").open("wb") as file:
        for first in range(0, notes, 20_000):
            size = min(20_000, notes - first)
            sizes = (rng.gamma(1.5, words_per_note / 1.5, size) + 1).astype(int)
            pool = pieces.gather(16 * zipf(rng, DISTINCT, 2**20) + rng.integers(0, 16, 2**20)).str.join(" ").item()
            width = len(pool) / 2**20
            starts = rng.integers(0, len(pool) - int(width * sizes.max()), size)
            charted = pl.col("INTIME") + pl.duration(minutes=pl.Series(rng.exponential(60 * 72, size).astype(int)))
            stays[rng.integers(0, count, size)].select(
                "SUBJECT_ID",
                "HADM_ID",
                CHARTDATE=charted.dt.date(),
                CHARTTIME=charted,
                STORETIME=charted + pl.duration(minutes=30),
                CATEGORY=pl.lit("Nursing"),
                ISERROR=pl.lit(None, pl.String),
                TEXT=pl.Series([pool[start : start + int(width * n)] for start, n in zip(starts, sizes, strict=True)]),
            ).write_csv(file, include_header=not first, datetime_format="%F %T")
    return folder
