"""The name of a config, which its experiment and its registered models take."""

import re
from typing import Annotated

from pydantic import AfterValidator


def check_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w .+-]{0,99}", name) or name != name.strip():
        raise ValueError(f"'{name}' must be 1 to 100 letters, digits, spaces, dots, - or _.")
    return name


Name = Annotated[str, AfterValidator(check_name)]
