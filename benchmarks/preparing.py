"""From MIMIC-III's raw CSV to token ids for three windows, against pandas and a Python loop."""

import gzip
import re
import shutil
from collections import Counter

import numpy as np

from benchmarks.harness import apart, lupiet, scratch, show, write_config
from benchmarks.notes import write_mimic

NOTES = 2_000_000


def with_pandas(folder):
    """Each note is tokenised once, and the three windows are slices of its admission's ids."""
    import pandas as pd

    stays = pd.read_csv(f"{folder}/ICUSTAYS.csv", parse_dates=["INTIME"])
    notes = pd.read_csv(f"{folder}/NOTEEVENTS.csv", parse_dates=["CHARTTIME", "STORETIME"])
    notes = notes[notes.ISERROR.isna() & (notes.CATEGORY != "Discharge summary")].merge(stays[["HADM_ID", "INTIME"]])
    notes["hours"] = (notes[["CHARTTIME", "STORETIME"]].max(axis=1) - notes.INTIME) / pd.Timedelta("1h")
    lexicon, counts, pattern, cases = {}, Counter(), re.compile(r"[^\W_]+"), {}
    for admission, own in notes.sort_values("hours").groupby("HADM_ID"):
        own = own.drop_duplicates("TEXT")
        ids = []
        for text in own.TEXT:
            words = pattern.findall(text.lower())
            counts.update(words)
            ids.append(np.array([lexicon.setdefault(word, len(lexicon)) for word in words], np.int32))
        ends = np.cumsum([0, *map(len, ids)])[np.searchsorted(own.hours, [24, 72, 168])]
        cases[admission] = np.concatenate(ids), ends
    return {"words": sum(count >= 3 for count in counts.values())}


def main():
    rows = []

    def record(name, run):
        rows.append([name, f"{run[0]:.0f}", f"{run[1]:.1f}"])
        return run[0]

    for notes in (NOTES // 10, NOTES):
        with scratch() as folder:
            csv = write_mimic(folder, notes) / "NOTEEVENTS.csv"
            size = f"{notes:,} notes, {csv.stat().st_size / 1e9:.1f} GB"
            config = write_config(
                name="mimic", data={"source": "mimic3", "path": "."}, window="24h", privileged=["3d", "7d"]
            )
            ours = record(size, lupiet("prepare", config))
            record("  again", lupiet("prepare", config))
            shutil.rmtree(folder / "cache")
            plain = record("  pandas and a Python loop", apart(with_pandas, str(folder)))
            rows[-1][0] += f": {plain / ours:.1f}× as long"
            with csv.open("rb") as source, gzip.open(f"{csv}.gz", "wb", compresslevel=1) as target:
                shutil.copyfileobj(source, target, 2**24)
            csv.unlink()
            record("  gzipped", lupiet("prepare", config))
        show("Preparing synthetic notes", ["", "seconds", "peak GiB"], rows[-4:])
