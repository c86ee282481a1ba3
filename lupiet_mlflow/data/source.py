"""What every data source is, and the keys that all of them take."""

from abc import ABC, abstractmethod
from pathlib import Path

from lupiet_mlflow import cache
from lupiet_mlflow.data.splits import SplitSettings
from lupiet_mlflow.data.spool import Spool
from lupiet_mlflow.data.timelines import Timelines
from lupiet_mlflow.data.windows import DurationSetting, Window
from lupiet_mlflow.errors import DataError
from lupiet_mlflow.settings import Settings


class Source(Settings, ABC):
    source: str
    splits: SplitSettings = SplitSettings()
    positive: str | None = None
    """Which of two named classes is the outcome. By default, the rarer in training."""
    teacher_gap: DurationSetting | None = None
    """Stops teachers this long before a case's `outcome_time`."""

    @abstractmethod
    def files(self) -> list[Path]:
        """Every file that `read` depends on."""

    @abstractmethod
    def read(self, spool: Spool, window: Window) -> Timelines:
        """Reads all documents and cases. `window` is the longest early window."""

    def split_settings(self) -> SplitSettings:
        return self.splits

    @property
    def synthetic(self) -> bool:
        return False

    def content_key(self) -> str:
        """Changes whenever a setting, or the name or a byte of a file, does."""
        files = self.files()
        for path in files:
            if not path.is_file():
                raise DataError(f"There is no file {path}. Paths start from the config's folder.")
        return cache.key(
            type(self).__name__,
            self.model_dump(mode="json", exclude_unset=True),
            [(path, cache.file_key(path)) for path in files],
        )
