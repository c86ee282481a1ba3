"""The text of notes that were stored as RTF or HTML."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl
from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from lupiet_mlflow.files.plain_text import changed_where, plain_text

_BLOCKS = "address|article|blockquote|body|center|dd|div|dl|dt|h1|h2|h3|h4|h5|h6|hr|li|ol|p|pre|section|table|tr|ul"
_IN_LINE = "a|b|big|br|code|em|font|i|img|input|label|option|s|select|small|span|strike|strong|sub|sup|tt|u"
_STRUCTURE = "caption|col|colgroup|footer|form|head|header|html|link|meta|script|style|tbody|td|tfoot|th|thead|title"
_TAG = f"(?:{_BLOCKS}|{_IN_LINE}|{_STRUCTURE})"
_IS_HTML = rf"(?i)</{_TAG}\s*>|<br\s*/?>|^<(!doctype html|html|body|div|p)[\s>]"
_ATTRIBUTE = r"""\s+([\w:-]+\s*=\s*("[^"]*"|'[^']*'|[^\s"'<>]+)|nowrap|noshade|checked|selected|disabled)"""
_OPENS_NO_TAG = re.compile(rf"(?i)<(?!!--|!doctype|!\[|\?xml|/?({_TAG}|[a-z]+:[a-z]+)({_ATTRIBUTE})*\s*/?>)")
"""Notes that mix HTML with typed text have `K <low` and placeholders such as `<PATIENT>`."""
_BLOCK_EDGE = "\x1e"
_ENDINGS = dict.fromkeys(_BLOCKS.split("|"), _BLOCK_EDGE) | {"br": "\n", "td": " ", "th": " "}


def without_markup(texts: pl.Series) -> pl.Series:
    """A note is HTML only if it starts as a page or a paragraph, closes a tag, or has a `<br>`."""
    texts = changed_where(texts.str.contains(r"^\{\\+rtf"), texts, partial(_each, _rtf_text))
    return changed_where(texts.str.contains(_IS_HTML), texts, partial(_each, _html_text))


def _each(read: Callable[[str], str], notes: pl.Series) -> pl.Series:
    return plain_text(pl.Series(map(read, notes), dtype=pl.String))


def _rtf_text(rtf: str) -> str:
    if rtf.startswith("{\\\\"):  # An export has escaped each backslash.
        rtf = rtf.replace("\\\\", "\\")
    text = str(rtf_to_text(f"{{{rtf}}}", errors="replace"))  # The braces keep an addendum after the note's end.
    # RTF spells an emoji as two halves, and a note that is cut off may have only one.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _html_text(html: str) -> str:
    lowered = html.lower()
    for tag in ("script", "style", "title"):
        if f"<{tag}" in lowered and f"</{tag}" not in lowered:
            html = re.sub(f"(?i)<{tag}[^<>]*>", " ", html)  # Unclosed, it would take all the rest.
    page = LexborHTMLParser(_OPENS_NO_TAG.sub("&lt;", html))
    page.strip_tags(["head", "script", "style"])
    for node in list(page.root.traverse()) if page.root else []:
        if ending := _ENDINGS.get(node.tag or ""):
            node.insert_after(ending)
        if ending == _BLOCK_EDGE:
            node.insert_before(ending)
    return "\n".join(filter(None, map(str.strip, page.text().split(_BLOCK_EDGE))))
