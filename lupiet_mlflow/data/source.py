"""What every data source is, and the keys that all of them take."""

from abc import ABC, abstractmethod
from pathlib import Path

from lupiet_mlflow import cache
from lupiet_mlflow.checksums import file_digest
from lupiet_mlflow.data.labels import LabelSettings
from lupiet_mlflow.data.splits import SplitSettings
from lupiet_mlflow.data.spool import Spool
from lupiet_mlflow.data.timelines import Timelines
from lupiet_mlflow.data.windows import DelaySetting, DurationSetting, Window
from lupiet_mlflow.errors import DataError


class Source(LabelSettings, ABC):
    source: str
    splits: SplitSettings = SplitSettings()
    teacher_gap: DurationSetting | None = None
    """Stops teachers this long before a case's `outcome_time`."""
    assumed_delay: DelaySetting | None = None
    """How long after its time a document with an empty `available_time` could surely be read, as in `24h` or `0h`.
    Without this, no window but `all` holds such a document."""
    new_patients: bool = False
    """States that the models to score or build on were not trained on these patients. Needed only if their text
    cannot show it."""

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
            self.model_dump(mode="json", exclude_unset=True, exclude={"new_patients"}),
            [(path, file_digest(path)) for path in files],
        )
