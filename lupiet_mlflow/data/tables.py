"""The `pyfunc.py` inside each model of format 1 imports this name."""

from lupiet_mlflow.files.tables import frame_table

__all__ = ["frame_table"]
