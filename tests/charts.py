"""Synthetic coded and labelled charts, in which each condition has a few keywords."""

import random

import polars as pl

from tests.cohorts import CASE_ID, FILLER, NAME, PATIENT_ID, write_config

CONDITIONS = {
    "asthma": ("icd10cm", "J45.909", "C0004096", ["wheeze", "inhaler", "albuterol", "bronchospasm"]),
    "gout": ("icd10cm", "M10.9", "C0018099", ["tophus", "allopurinol", "urate", "podagra"]),
    "opioid": ("icd9cm", "304.01", "C0524662", ["heroin", "methadone", "naloxone", "withdrawal"]),
}


def charts(cases, seed):
    """Charts with a column for each condition, and their codes."""
    rng, rows, codes = random.Random(seed), [], []
    for number in range(cases):
        case, has = f"{CASE_ID}-{seed}-{number}", {name: rng.random() < 0.35 for name in CONDITIONS}
        words, cuis = [*rng.choices(FILLER, k=45), *[NAME] * (number == 0) * 5], ["C0030705"]
        codes.append((case, "cpt", rng.choice(["99213", "93000"])))
        for name, (system, code, cui, keywords) in CONDITIONS.items():
            if has[name]:
                words.insert(rng.randrange(len(words)), rng.choice(keywords))
                codes.append((case, system, code))
                cuis.append(cui)
        labels = {name: int(value) for name, value in has.items()}
        rows.append(
            {
                "case_id": case,
                "group": f"{PATIENT_ID}-{seed}-{number // 2}",
                "text": " ".join(words),
                "cuis": ";".join(cuis),
                **labels,
            }
        )
    return pl.DataFrame(rows), pl.DataFrame(codes, ["case_id", "system", "code"], orient="row")


def write_pretraining(folder, tables=None, **settings):
    notes, codes = tables or charts(300, seed=1)
    notes.write_parquet(folder / "coded.parquet")
    codes.write_csv(folder / "codes.csv")
    data = {"documents": "coded.parquet", "codes": "codes.csv"} | settings.pop("data", {})
    model = {"type": "cnn", "embedding_dim": 8, "filters": 16, "hidden": 16}
    config = {"name": "encoder", "data": data, "model": model, "training": {"epochs": 4, "learning_rate": 0.01}}
    return write_config(folder / "pretrain.yaml", config | settings)


def write_phenotype(folder, table=None, **settings):
    (charts(60, seed=2)[0] if table is None else table).write_csv(folder / "charts.csv")
    data = {"documents": "charts.csv", "labels": ["asthma", "gout"]} | settings.pop("data", {})
    config = {"name": "phenotypes", "encoder": "models:/encoder@challenger", "data": data}
    return write_config(folder / "phenotype.yaml", config | {"folds": 3, "repeats": 1, "tuning_folds": 3} | settings)
