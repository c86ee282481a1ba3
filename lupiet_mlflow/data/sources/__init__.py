"""The data sources. A new one is a file in this folder and a name in one of these unions."""

from typing import Annotated

from pydantic import Field

from lupiet_mlflow.data.sources.charts import CodedTables, LabelledTables
from lupiet_mlflow.data.sources.coded_mimic import CodedMimic3, CodedMimic4
from lupiet_mlflow.data.sources.demo import Demo
from lupiet_mlflow.data.sources.erisk import ERisk
from lupiet_mlflow.data.sources.huggingface import HuggingFace
from lupiet_mlflow.data.sources.i2b2 import I2b2
from lupiet_mlflow.data.sources.meds import Meds
from lupiet_mlflow.data.sources.mimic3 import Mimic3
from lupiet_mlflow.data.sources.mimic4 import Mimic4
from lupiet_mlflow.data.sources.tables import Tables
from lupiet_mlflow.settings import default_kind

AnySource = Annotated[
    Tables | HuggingFace | Mimic3 | Mimic4 | Meds | ERisk | Demo,
    Field(discriminator="source"),
    default_kind("source", "tables"),
]
AnyCodedSource = Annotated[
    CodedTables | CodedMimic3 | CodedMimic4, Field(discriminator="source"), default_kind("source", "tables")
]
AnyLabelledSource = Annotated[LabelledTables | I2b2, Field(discriminator="source"), default_kind("source", "tables")]
