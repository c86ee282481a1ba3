"""One peer, from a table of labelled cases to risks for the test cases. It runs in the peers' own environment.

    python peer_models.py NAME TRAIN TEST OUTPUT

Those that read only text get age and sex as its first words.
"""

import sys
from contextlib import redirect_stdout

import numpy as np
import pandas as pd

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def with_features(cases):
    return [
        f"Age {age:g}, sex {sex}. {text}" for age, sex, text in cases[["age", "sex", "text"]].itertuples(index=False)
    ]


def autogluon(train, test):
    from autogluon.tabular import TabularPredictor

    predictor = TabularPredictor(label="label", eval_metric="roc_auc", verbosity=0).fit(train)
    return predictor.predict_proba(test.drop(columns="label"))[1]


def setfit(train, test):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    # By default it trains on every pair of cases, which for 1,000 labels is over 50,000 steps. These are 2,000 pairs.
    model, arguments = SetFitModel.from_pretrained(MINILM), TrainingArguments(max_steps=125, report_to="none")
    examples = Dataset.from_dict({"text": with_features(train), "label": train["label"].tolist()})
    Trainer(model, arguments, examples).train()
    return model.predict_proba(with_features(test), as_numpy=True)[:, 1]


def fine_tuned(train, test, epochs=4):
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    torch.manual_seed(0)
    tokenizer, model = AutoTokenizer.from_pretrained(MINILM), AutoModelForSequenceClassification.from_pretrained(MINILM)
    optimizer, labels = torch.optim.AdamW(model.parameters(), 5e-5), torch.tensor(train["label"].to_numpy())

    def batch(texts, rows):
        return tokenizer([texts[row] for row in rows], padding=True, truncation=True, return_tensors="pt")

    model.train()
    texts = with_features(train)
    for rows in (rows for _ in range(epochs) for rows in torch.randperm(len(train)).split(16)):
        optimizer.zero_grad()
        model(**batch(texts, rows), labels=labels[rows]).loss.backward()
        optimizer.step()
    model.eval()
    texts, risks = with_features(test), np.zeros(len(test))
    with torch.inference_mode():
        for rows in np.array_split(np.argsort(list(map(len, texts))), len(texts) // 64):
            risks[rows] = model(**batch(texts, rows)).logits.softmax(1)[:, 1]
    return risks


PEERS = {"AutoGluon": autogluon, "SetFit": setfit, "MiniLM, fine-tuned": fine_tuned}

if __name__ == "__main__":
    name, train, test, output = sys.argv[1:]
    with redirect_stdout(sys.stderr):
        np.save(output, PEERS[name](pd.read_parquet(train), pd.read_parquet(test)))
