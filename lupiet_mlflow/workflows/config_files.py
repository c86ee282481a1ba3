"""Reading a YAML config and its overrides into settings, or into one message."""

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from lupiet_mlflow.errors import ConfigError, did_you_mean
from lupiet_mlflow.files.opening import FileOptions, open_text
from lupiet_mlflow.settings import Settings

Config = str | PathLike[str] | Mapping[str, Any]
"""A YAML file, or what one would hold."""
Overrides = str | Sequence[str] | Mapping[str, Any]
"""`"seeds=10 window=12h"`, a list of such texts, or `{"training.epochs": 3}`."""
ForEachTable = str | Mapping[str, str]
"""One value, or one for each table, as in `{"documents": "utf-16"}`."""
MAX_CHARACTERS = 2**20
PLACEHOLDER = "FILL_IN"
"""What `init` writes where it cannot guess."""
_OVERRIDE = re.compile(r"(?:^|\s+)([A-Za-z_][\w.]*)\s*=")


class _Loader(yaml.SafeLoader):
    """Leaves scalars as text for the settings to convert: YAML's guesses turn `no` and `007` to others."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(":null")]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [key.value for key, _ in node.value]
        for number, (key, _) in enumerate(node.value):
            if key.value in keys[:number]:
                raise yaml.MarkedYAMLError(problem=f"the key '{key.value}' is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


@dataclass(frozen=True)
class RawConfig:
    source: str
    folder: Path
    values: dict[str, Any]

    def only(self, keys: Collection[str]) -> RawConfig:
        return replace(self, values={key: value for key, value in self.values.items() if key in keys})

    def checked[S: Settings](self, kind: type[S]) -> S:
        if keys := list(_left_to_fill(self.values)):
            raise ConfigError(f"{self.source}: {', '.join(keys)} still says {PLACEHOLDER}. Replace it.")
        try:
            return kind.model_validate(self.values, context={"folder": self.folder})
        except ValidationError as error:
            raise ConfigError(f"{self.source}: {self._describe(error.errors()[0])}") from None
        except ConfigError as error:
            raise ConfigError(f"{self.source}: {error}") from None

    def _describe(self, error: ErrorDetails) -> str:
        # The location also names the members of unions, which are no keys of the file.
        keys, section = [], self.values
        for part in error["loc"]:
            if isinstance(section, dict) and isinstance(part, str) and part in section:
                keys.append(part)
                section = section[part]
        details = error.get("ctx", {})
        if error["type"] == "missing":
            return f"the key '{'.'.join([*keys, str(error['loc'][-1])])}' is missing. Add it."
        if error["type"] == "union_tag_invalid":
            keys.append(details["discriminator"].strip("'"))
            hint = did_you_mean(details["tag"], re.findall(r"\w+", details["expected_tags"]))
            problem = f"'{details['tag']}' is not one of {details['expected_tags']}.{hint}"
        elif error["type"] == "value_error":
            problem = str(details["error"])
        elif error["type"] in ("model_type", "model_attributes_type", "dict_type"):
            problem = "this must be a section of keys, as in {key: value}."
        else:
            given = f" It is '{error['input']}'." if isinstance(error["input"], str | int | float) else ""
            problem = error["msg"].replace("Input should", "it should") + f".{given}"
        return f"{'.'.join(keys)}: {problem}" if keys else problem


def _left_to_fill(section: Mapping[str, Any]) -> Iterator[str]:
    for key, value in section.items():
        if isinstance(value, dict):
            yield from (f"{key}.{inner}" for inner in _left_to_fill(value))
        elif isinstance(value, str) and value == PLACEHOLDER:
            yield key


def read_config(config: Config, overrides: Overrides = ()) -> RawConfig:
    if isinstance(config, Mapping):
        raw = RawConfig("The config", Path.cwd(), _own_sections(config))
    elif not isinstance(config, str | PathLike):
        raise ConfigError(
            f"A config is a YAML file or a dict, and not a {type(config).__name__}. Tables go under `data`."
        )
    else:
        path = Path(os.path.expanduser(config)).absolute()  # noqa: PTH111
        if not path.is_file():
            raise ConfigError(f"There is no config file {path}.")
        with open_text(path) as file:
            text = file.read(MAX_CHARACTERS + 1)
        values = _parse(text, path.name) if len(text) <= MAX_CHARACTERS else None
        if not isinstance(values, dict):
            raise ConfigError(f"{path.name} is not a config: lines of `key: value`, in under 1 MiB.")
        raw = RawConfig(path.name, path.parent, values)
    for key, value in parse_overrides(overrides).items():
        *parents, last = key.split(".")
        section = raw.values
        for parent in parents:
            if section.get(parent) is None:
                section[parent] = {}
            if not isinstance(section := section[parent], dict):
                raise ConfigError(f"set {key}: '{parent}' is a value, and has no keys.")
        section[last] = value
    # A section whose every line has been commented out takes its defaults.
    for key in [key for key, value in raw.values.items() if value is None]:
        del raw.values[key]
    return raw


def _own_sections(config: Mapping[str, Any]) -> dict[str, Any]:
    """Copies, which an override may change. A DataFrame is not copied, and a `DatasetDict` is no section."""
    return {
        key: _own_sections(value) if isinstance(value, Mapping) and not hasattr(value, "column_names") else value
        for key, value in config.items()
    }


def parse_overrides(overrides: Overrides) -> dict[str, Any]:
    """A value runs up to the next `key=`, so `window=2 docs` needs no quotes."""
    if isinstance(overrides, Mapping):
        return _own_sections(overrides)
    parsed = {}
    for text in [overrides] if isinstance(overrides, str) else overrides:
        before, *parts = _OVERRIDE.split(" ".join(text.split()))
        if before:
            raise ConfigError(f"set '{before}': write key=value, as in seeds=10 or training.epochs=5.")
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            parsed[key] = _parse(value, f"set {key}")
    return parsed


def file_options(encoding: ForEachTable | None, sheet: ForEachTable | None) -> FileOptions:
    """The `encoding` and `sheet` of a command that takes tables and no config, written as a config would have them."""
    given = {"encoding": encoding, "sheet": sheet}
    values = {
        key: _parse(own, key) if str(own).startswith("{") and isinstance(own, str) else own
        for key, own in given.items()
        if own
    }
    return RawConfig("The options", Path(), values).checked(FileOptions)


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Put a name that has a mark such as ? or : in quotes." if error.context else ""
        hint = " Indent with spaces." if "\\t" in str(error.problem) else hint
        raise ConfigError(f"{source}{line}: not valid YAML: {error.problem}.{hint}") from None
    except yaml.YAMLError, RecursionError, ValueError, KeyError, AttributeError, IndexError:
        raise ConfigError(f"{source}: not valid YAML. Write plain `key: value` lines.") from None
