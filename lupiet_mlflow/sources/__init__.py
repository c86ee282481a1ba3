"""The data sources. A new one is a file in this folder and a name in one of these unions."""

from typing import Annotated

from pydantic import Field

from lupiet_mlflow.settings import default_kind
from lupiet_mlflow.sources.charts import CodedTables, LabelledTables
from lupiet_mlflow.sources.coded_mimic import CodedMimic3, CodedMimic4
from lupiet_mlflow.sources.demo import Demo
from lupiet_mlflow.sources.erisk import ERisk
from lupiet_mlflow.sources.huggingface import HuggingFace
from lupiet_mlflow.sources.i2b2 import I2b2
from lupiet_mlflow.sources.meds import Meds
from lupiet_mlflow.sources.mimic3 import Mimic3
from lupiet_mlflow.sources.mimic4 import Mimic4
from lupiet_mlflow.sources.study_tables import Tables

AnySource = Annotated[
    Tables | HuggingFace | Mimic3 | Mimic4 | Meds | ERisk | Demo,
    Field(discriminator="source"),
    default_kind("source", "tables"),
]
AnyCodedSource = Annotated[
    CodedTables | CodedMimic3 | CodedMimic4, Field(discriminator="source"), default_kind("source", "tables")
]
AnyLabelledSource = Annotated[LabelledTables | I2b2, Field(discriminator="source"), default_kind("source", "tables")]
