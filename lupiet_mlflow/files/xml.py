"""XML files. Expat limits entity expansion, and ElementTree fetches no external entity."""

from pathlib import Path
from xml.etree import ElementTree
from xml.parsers.expat import ErrorString

from lupiet_mlflow.errors import DataError


def parse_xml(path: Path, name: str) -> ElementTree.Element:
    """The root element. Messages call the file `name`."""
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        line, column = error.position
        problem = f"line {line}, column {column}: broken XML, {ErrorString(error.code)}"
    except LookupError, ValueError:
        problem = "line 1: an encoding that cannot be read"
    raise DataError(f"{name}, {problem}. Mend the file, or copy it again.")
