"""The text of notes that were stored as RTF or HTML."""

import re
from collections.abc import Callable
from functools import partial

import polars as pl
from selectolax.lexbor import LexborHTMLParser
from striprtf.striprtf import rtf_to_text

from lupiet_mlflow.files.plain_text import changed_where, plain_text

_BLOCKS = "address|article|blockquote|body|center|dd|div|dl|dt|h1|h2|h3|h4|h5|h6|hr|li|ol|p|pre|section|table|tr|ul"
_IN_LINE = "a|b|big|br|code|em|font|i|img|s|small|span|strike|strong|sub|sup|tt|u"
_STRUCTURE = "caption|col|colgroup|footer|head|header|html|link|meta|script|style|tbody|td|tfoot|th|thead|title"
_TAG = f"(?:{_BLOCKS}|{_IN_LINE}|{_STRUCTURE})"
_IS_HTML = rf"(?i)</{_TAG}\s*>|<br\s*/?>|^<(!doctype html|html|body|div|p)[\s>]"
_OPENS_NO_TAG = re.compile(rf"<(?![!?]|/?({_TAG}|[a-z]+:[a-z]+)(\s[^<>]*=[^<>]*|\s*/?)>)", re.IGNORECASE)
"""Notes that mix HTML with typed text have `K <low` and placeholders such as `<PATIENT>`."""
_BLOCK_EDGE = "\x1e"


def without_markup(texts: pl.Series) -> pl.Series:
    """A note is HTML only if it starts as a page or a paragraph, closes a tag, or has a `<br>`."""
    texts = changed_where(texts.str.contains(r"^\{\\+rtf"), texts, partial(_each, _rtf_text))
    return changed_where(texts.str.contains(_IS_HTML), texts, partial(_each, _html_text))


def _each(read: Callable[[str], str], notes: pl.Series) -> pl.Series:
    return plain_text(pl.Series(map(read, notes), dtype=pl.String))


def _rtf_text(rtf: str) -> str:
    if rtf.startswith("{\\\\"):  # An export has escaped each backslash.
        rtf = rtf.replace("\\\\", "\\")
    # RTF spells an emoji as two halves, which UTF-16 joins.
    return str(rtf_to_text(rtf, errors="replace")).encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _html_text(html: str) -> str:
    page = LexborHTMLParser(_OPENS_NO_TAG.sub("&lt;", html))
    page.strip_tags(["head", "script", "style"])
    for node in page.css(_BLOCKS.replace("|", ",")):
        node.insert_before(_BLOCK_EDGE)
        node.insert_after(_BLOCK_EDGE)
    for node in page.css("br, td, th"):
        node.insert_after("\n" if node.tag == "br" else " ")
    return "\n".join(filter(None, map(str.strip, page.text().split(_BLOCK_EDGE))))
