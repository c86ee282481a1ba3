"""A report: one HTML file with no script, which loads nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lupiet_mlflow import __version__, cache
from lupiet_mlflow.reporting.tables import TextTable

DASHBOARDS: Path = next(
    (folder for folder in [cache.PACKAGE / "dashboards"] if folder.is_dir()), cache.PACKAGE.parent / "dashboards"
)
"""Inside the package in a wheel, and beside it in a checkout."""


@dataclass(frozen=True)
class Section:
    title: str
    text: str = ""
    figures: Sequence[str] = ()
    """SVG from `drawing`, which escapes the text in it."""
    tables: Sequence[TextTable] = ()


@dataclass(frozen=True, kw_only=True)
class Page:
    title: str
    about: str
    verdict: str
    good_news: bool
    findings: Sequence[str] = ()
    cautions: Sequence[str] = ()
    sections: Sequence[Section]

    def html(self) -> str:
        templates = Environment(loader=FileSystemLoader(DASHBOARDS), autoescape=True, undefined=StrictUndefined)
        shown = [section for section in self.sections if section.figures or section.tables]
        return templates.get_template("report.html").render(page=self, sections=shown, version=__version__)
