import gzip
import tracemalloc

import numpy as np
import pytest

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.text.vectors import read_vectors
from lupiet_mlflow.text.vocabulary import UNKNOWN, Vocabulary

VOCABULARY = Vocabulary((UNKNOWN, "fever", "aspirin", "at", "missing"))
ENTRIES = [("Fever", [9, 9]), ("fever", [1, 2]), ("Aspirin", [3, 4]), ("ASPIRIN", [9, 9]), ("at", [5, 6.5])]
GLOVE = "".join(f"{word} {x} {y}\n" for word, (x, y) in ENTRIES).encode()
BINARY = b"5 2\n" + b"".join(f"{word} ".encode() + np.array(v, "<f4").tobytes() + b"\n" for word, v in ENTRIES)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE + b"at name@domain.com 9 9\n. . . 9 9\n"),
        ("word2vec.vec", b"5 2\r\n" + GLOVE.replace(b"\n", b" \r\n")),
        ("word2vec.bin", BINARY),
        ("word2vec.bin.gz", gzip.compress(BINARY)),
    ],
)
def test_each_format_gives_the_vocabularys_rows(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    vectors = read_vectors(tmp_path / name, VOCABULARY)
    np.testing.assert_array_equal(vectors.table, [[np.nan] * 2, [1, 2], [3, 4], [5, 6.5], [np.nan] * 2])
    assert vectors.coverage == 0.75


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", GLOVE + b"cut 1", "line 6 has 1 numbers"),
        ("a.bin", BINARY[:-4], "middle of a vector"),
        ("a.txt", b"9 2\n" + GLOVE, "announces 9 vectors and holds 5"),
        ("a.txt", b"fiebre 1 2\n", "no word of the vocabulary"),
        ("a.txt", b"", "first line"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=message):
        read_vectors(tmp_path / name, VOCABULARY)


def test_memory_does_not_grow_with_the_file(tmp_path):
    numbers = " 0.123456" * 100
    (path := tmp_path / "large.txt").write_text("".join(f"{word}{numbers}\n" for word in ["fever", *range(30_000)]))
    tracemalloc.start()
    read_vectors(path, VOCABULARY)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < path.stat().st_size / 10


def test_a_fasttext_model_is_refused_by_name(tmp_path):
    (tmp_path / "bio.bin").write_bytes(np.array([793712314, 12, 200, 20, 5], "<i4").tobytes())
    with pytest.raises(DataError, match=r"bio\.bin is a fastText model.*\.vec.*load_facebook_vectors"):
        read_vectors(tmp_path / "bio.bin", Vocabulary([UNKNOWN, "pain"]))
