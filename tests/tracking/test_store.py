from unittest import mock

import pytest

from lupiet_mlflow.tracking.store import open_store


def test_a_new_store_opens_after_its_creation_was_interrupted(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/new/mlflow.db")
    with mock.patch("alembic.op.create_index", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
        open_store()

    assert not (tmp_path / "new/mlflow.db").exists()
    assert [experiment.name for experiment in open_store().search_experiments()] == ["Default"]
