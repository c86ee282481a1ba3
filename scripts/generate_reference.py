"""Writes docs/config.md and docs/schemas/ from the settings' own definitions."""

import json
from pathlib import Path

from lupiet_mlflow.workflows.phenotyping.config import PhenotypeConfig
from lupiet_mlflow.workflows.pretraining.config import PretrainConfig
from lupiet_mlflow.workflows.study.config import StudyConfig

DOCS = Path(__file__).parents[1] / "docs"
CONFIGS = {"study": StudyConfig, "pretrain": PretrainConfig, "phenotype": PhenotypeConfig}
INTRODUCTION = """\
# Config reference

<!-- Made by scripts/generate_reference.py. Edit the settings' docstrings, and run it again. -->

A config is one YAML file. Paths start from its folder, and an unknown key is an error. `--set` changes any key, as in
`--set "training.epochs=5 window=2 docs privileged=[5 docs, all]"`. Where a key takes a list, one value will do.
Defaults are those for a large corpus; `config.yaml` in each run has the ones that were used.

For completion in an editor, start the file with `# yaml-language-server: $schema=` and the path of
[study.json](schemas/study.json), [pretrain.json](schemas/pretrain.json) or [phenotype.json](schemas/phenotype.json).
"""


def references(schema):
    """The names of the sections that a property may hold."""
    if isinstance(schema, list):
        return [name for item in schema for name in references(item)]
    if not isinstance(schema, dict):
        return []
    own = [schema["$ref"].rpartition("/")[2]] if "$ref" in schema else []
    return list(dict.fromkeys(own + references([v for k, v in schema.items() if k != "default"])))


def sentence(text):
    return " ".join(text.split()).replace("|", "\\|")


def section(title, schema, shared):
    """A table of keys. One that an earlier table describes in the same way is only named."""
    rows, repeated = [], []
    for key, field in schema["properties"].items():
        links = ", ".join(f"[{name}](#{name.lower()})" for name in references(field))
        default = json.dumps(field.get("default")).replace('"', "")
        default = (
            "needed"
            if key in schema.get("required", ())
            else ""
            if default in ("null", "[]", "{}") or links
            else f"`{default}`"
        )
        choices = f"One of `{'`, `'.join(field['enum'])}`." if "enum" in field else ""
        row = f"| `{key}` | {default} | {sentence(' '.join([field.get('description', ''), choices, links]))} |"
        if row in shared and not links:
            repeated.append(f"`{key}`")
        else:
            rows.append(row)
    shared.update(rows)
    about = sentence(schema.get("description", ""))
    also = f"Also, as above: {', '.join(repeated)}." if repeated else ""
    table = "\n".join(["| key | default | meaning |", "| --- | --- | --- |", *rows]) if rows else ""
    return "\n\n".join(filter(None, [title, about, table, also]))


def files():
    schemas = {name: config.model_json_schema() for name, config in CONFIGS.items()}
    definitions = {name: part for schema in schemas.values() for name, part in schema["$defs"].items()}
    shared, wanted = set(), [name for schema in schemas.values() for name in references(schema["properties"])]
    parts = [section(f"## `{name}`", schema, shared) for name, schema in schemas.items()]
    parts += [section(f"### {name}", definitions[name], shared) for name in dict.fromkeys([*wanted, *definitions])]
    parts.insert(len(schemas), "## Sections")
    found = {DOCS / f"schemas/{name}.json": json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}
    return found | {DOCS / "config.md": "\n".join([INTRODUCTION, "\n\n".join(parts), ""])}


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
