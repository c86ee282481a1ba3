import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from lupiet_mlflow.cohort.windows import parse_window
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.text.embeddings import embed_documents
from lupiet_mlflow.text.transformer import Transformer
from tests.cohorts import cohort, prepared_tables

SHORT, LONG = ["a", "stable b c", "x y z", "failing"], " ".join("abcdefghijklmnopqrst")


@torch.no_grad()
def padded_states(folder, texts):
    batch = AutoTokenizer.from_pretrained(folder)(
        texts, padding=True, truncation=True, max_length=16, return_tensors="pt"
    )
    return AutoModel.from_pretrained(folder)(**batch).last_hidden_state, batch["attention_mask"][..., None]


def test_cls_vectors_equal_a_padded_loops_and_long_documents_are_cut_or_covered(tiny_transformer):
    expected = padded_states(tiny_transformer, [*SHORT, LONG, LONG[28:]])[0][:, 0]

    cut, over = Transformer(str(tiny_transformer), long_documents="cut").embed([*SHORT, LONG])
    pieces, _ = Transformer(str(tiny_transformer)).embed([LONG])

    np.testing.assert_allclose(cut, expected[:5], atol=1e-5)
    assert over.tolist() == [False] * 4 + [True]
    np.testing.assert_allclose(pieces[0], (16 * expected[4] + 8 * expected[5]) / 24, atol=1e-5)


def test_a_model_made_for_mean_pooling_gets_it(tiny_transformer, tmp_path):
    folder = shutil.copytree(tiny_transformer, tmp_path / "sentences")
    (folder / "1_Pooling").mkdir()
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode_mean_tokens": true}')
    states, mask = padded_states(folder, SHORT)
    np.testing.assert_allclose(
        Transformer(str(folder)).embed(SHORT)[0], (states * mask).sum(1) / mask.sum(1), atol=1e-5
    )


def test_each_document_is_embedded_once_across_windows_and_datasets(tiny_transformer, tmp_path):
    encoder = Transformer(str(tiny_transformer), long_documents="cut")

    def embed(cases, window):
        data = prepared_tables(tmp_path, *cohort(cases))
        return data, embed_documents(data, parse_window(window), encoder, lambda _: None)

    assert [embed(*asked)[1].embedded for asked in ((12, "24h"), (12, "all"), (12, "48h"))] == [24, 24, 0]
    data, found = embed(14, "all")
    assert found.embedded == 8
    texts = [text for batch in data.texts() for text in batch]
    np.testing.assert_allclose(found.table[found.items], encoder.embed(texts)[0], atol=1e-5)


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="does not hold a whole transformers model"):
        Transformer(str(tmp_path)).embed(["a"])
