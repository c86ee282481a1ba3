"""A transformer of any family works rightly, or is refused by name before any training."""

import json
import shutil

import huggingface_hub
import numpy as np
import polars as pl
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from lupiet_mlflow.cohort.cases import Cases
from lupiet_mlflow.errors import ModelError
from lupiet_mlflow.models.transformer import FineTuned
from lupiet_mlflow.text.pretrained import Pretrained
from lupiet_mlflow.text.subwords import SubwordReader
from lupiet_mlflow.text.transformer import Transformer

TEXTS = ["stable today", "stable but failing", "x"]
SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
ENCODER_DECODER = {"encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
FAMILIES = {
    "gpt2": SIZES | {"n_positions": 32},
    "llama": SIZES | {"intermediate_size": 16, "num_key_value_heads": 2},
    "opt": SIZES | {"ffn_dim": 16, "word_embed_proj_dim": 8},
    "t5": SIZES | {"d_ff": 16, "d_kv": 8},
    "bart": ENCODER_DECODER | {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16},
    "xlnet": {"d_model": 16, "n_layer": 1, "n_head": 2, "d_inner": 16},
    "fnet": SIZES | {"intermediate_size": 16},
}


def saved(folder, family):
    """A tiny model with a tokenizer that is written in Python, and so gives no overflow mapping."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=384, **FAMILIES[family])
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.ByT5Tokenizer().save_pretrained(folder)
    return str(folder)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_model_with_no_cls_token_gives_the_mean_of_its_states(tmp_path, family):
    folder = saved(tmp_path, family)
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(folder),
        transformers.AutoTokenizer.from_pretrained(folder),
    )
    model = model.get_encoder() if family in ("t5", "bart") else model
    with torch.no_grad():
        states = [model(input_ids=torch.tensor([tokenizer(text)["input_ids"]]))[0][0] for text in TEXTS]

    vectors, over_limit = Transformer(folder).embed([*TEXTS, "a long note " * 200])

    np.testing.assert_allclose(vectors[:3], torch.stack([own.mean(dim=0) for own in states]), atol=1e-5)
    assert over_limit.tolist() == [False] * 3 + [True]


@pytest.mark.parametrize("family", [family for family in FAMILIES if family != "fnet"])
def test_a_fine_tuned_model_starts_from_its_weights_and_ignores_its_batch(tmp_path, family):
    reader = SubwordReader(folder := saved(tmp_path, family))
    cases = reader.encode(Cases(pl.DataFrame({"documents": [1, 1, 1]}), pl.Series(TEXTS)))
    Pretrained(folder).check_padding()
    network = FineTuned(encoder=folder).build(len(reader.table), 2)

    network.start(cases, None)

    alone = np.vstack([network.score(cases.select(np.array([case]))) for case in range(3)])
    np.testing.assert_allclose(network.score(cases), alone, atol=1e-5)
    assert len(np.unique(alone[:, 0])) == 3
    torch.testing.assert_close(network.encoder.state_dict(), Pretrained(folder).network.state_dict())


def test_what_a_family_cannot_do_is_refused(tmp_path):
    with pytest.raises(ModelError, match="does not ignore padding"):
        Pretrained(saved(tmp_path / "fnet", "fnet")).check_padding()
    with pytest.raises(ModelError, match="no first token that sums up"):
        Transformer(saved(tmp_path / "gpt2", "gpt2"), pooling="cls").embed(TEXTS)


@pytest.fixture
def bert(tiny_transformer, tmp_path):
    return shutil.copytree(tiny_transformer, tmp_path / "bert")


def without_tokenizer(folder):
    for path in (*folder.glob("tokenizer*"), *folder.glob("vocab*")):
        path.unlink()


def with_renamed_weights(folder):
    weights = load_file(folder / "model.safetensors")
    save_file({name.replace("query", "q"): value for name, value in weights.items()}, folder / "model.safetensors")


def with_another_shape(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"intermediate_size": 8}))


def with_a_larger_tokenizer(folder):
    without_tokenizer(folder)
    transformers.ByT5Tokenizer().save_pretrained(folder)


def of_images(folder):
    transformers.ViTModel(transformers.ViTConfig(**SIZES, intermediate_size=16)).save_pretrained(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (without_tokenizer, "has no tokenizer"),
        (with_renamed_weights, "lacks 2 of its weights, such as encoder.layer.0.attention.self.query"),
        (with_another_shape, "does not hold a whole transformers model"),
        (with_a_larger_tokenizer, "a tokenizer with more words than the model"),
        (of_images, "cannot read text by itself"),
    ],
)
def test_a_folder_that_would_load_wrongly_is_refused_by_name(bert, change, message):
    change(bert)
    for use in (lambda: Transformer(str(bert)).embed(TEXTS), Pretrained(str(bert)).check_padding):
        with pytest.raises(ModelError, match=f"encoder: '{bert}' .*{message}"):
            use()


def test_a_missing_pooler_does_no_harm(bert, tiny_transformer):
    weights = load_file(bert / "model.safetensors")
    save_file({name: value for name, value in weights.items() if "pooler" not in name}, bert / "model.safetensors")
    np.testing.assert_array_equal(*(Transformer(str(folder)).embed(TEXTS)[0] for folder in (bert, tiny_transformer)))


def test_a_download_that_may_be_partial_does_not_choose_the_pooling(bert, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: bert)
    with pytest.raises(ModelError, match=r"partial download.*`pooling`"):
        Transformer("ward/never-listed").embed(TEXTS)
    assert Transformer("ward/never-listed", pooling="mean").embed(TEXTS)[0].shape == (3, 16)

    (bert / "modules.json").write_text("[]")
    with pytest.raises(ModelError, match="partial download"):
        Transformer(str(bert)).embed(TEXTS)


def test_a_text_of_only_unknown_tokens_is_not_known(tiny_transformer):
    assert Pretrained(str(tiny_transformer)).knows(["体温 +?", "体温 stable"]).tolist() == [False, True]
