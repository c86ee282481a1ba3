"""Makes the two tables from STAR (Mosig, Mehri and Kober, 2020; MIT licence).

    git clone https://github.com/RasaHQ/STAR
    python examples/star/make_tables.py STAR

A case is a dialogue between two crowd workers. Its label is the assistant's own answer, afterwards,
to whether the user changed their mind.
"""

import json
import sys
from pathlib import Path

import polars as pl

SPOKEN = {"utter", "pick_suggestion"}


def main(repository, folder=Path(__file__).parent / "data"):
    documents, cases = [], []
    for path in sorted(repository.glob("dialogues/*.json")):
        dialogue = json.loads(path.read_bytes())
        answers = [q["Answer"] for q in dialogue["WizardQuestionnaire"] if "change his/her mind" in q["Question"]]
        if dialogue["CompletionLevel"] != "Complete" or not answers:
            continue
        case, events = str(dialogue["DialogueID"]), [e for e in dialogue["Events"] if "UnixTime" in e]
        cases.append((case, dialogue["AnonymizedUserWorkerID"], events[0]["UnixTime"], answers[0]))
        documents += [(case, e["UnixTime"], e["Text"]) for e in events if e["Action"] in SPOKEN]
    folder.mkdir(exist_ok=True)
    for name, rows, columns in (
        ("documents", documents, ["case_id", "time", "text"]),
        ("cases", cases, ["case_id", "group", "start", "label"]),
    ):
        table = pl.DataFrame(rows, columns, orient="row")
        table.with_columns(pl.from_epoch(pl.col("^(time|start)$"))).write_parquet(folder / f"{name}.parquet")
    print(f"Wrote {len(cases):,} cases and {len(documents):,} documents to {folder}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
