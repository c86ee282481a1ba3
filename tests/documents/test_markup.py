import polars as pl
import pytest

from lupiet_mlflow.documents.markup import without_markup


@pytest.mark.parametrize(
    "text",
    [
        "BP <90 and HR >120, K<3.5, a<b, p <0.05",
        "Seen by <DOCTOR> at <HOSPITAL>. Pain <a little better> &amp; sleeping",
        "<unreadable> then {\\rtf1 is how such files start}",
    ],
)
def test_plain_notes_are_left_alone(text):
    assert without_markup(pl.Series([text, None])).to_list() == [text, None]


@pytest.mark.parametrize(
    ("stored", "text"),
    [
        ("<div><b>Fe</b>ver&nbsp;38&#176;</div><div>K &lt;3</div>", "Fever 38°\nK <3"),
        ("<PATIENT> has pain <severe<BR/>HR >120<br><br>Plan", "<PATIENT> has pain <severe\nHR >120\n\nPlan"),
        ("<table><tr><td>Na</td><td>140</td><tr><td>K</td><td>4</td></table>", "Na 140\nK 4"),
        ('<p class="x">Seen<o:p></o:p><!-- draft --><script>alert(1)</script>', "Seen"),
        ("<html><body></body></html>", ""),
        ("K <? haemolysed<br>Temp <b and HR=90, BP>100", "K <? haemolysed\nTemp <b and HR=90, BP>100"),
        ("<html><head><title/></head><body><form><hr noshade><label>Sepsis</label></form>", "Sepsis"),
        (r"{\rtf1 First\par}{\rtf1 Second} and typed", "First\nSecond and typed"),
        (r"{\rtf1\uc broken \u-10179?}", "broken"),
        (r"{\rtf1\ansi\ansicpg1251 \'e1\'ee\'eb\'fc\line 5\u8805?3 \u-10179?\u-8704?}", "боль\n5≥3 😀"),
        (r"{\rtf1{\pict\pngblip 89504e47}\b Cut\b0  off at the column's lim", "Cut off at the column's lim"),
        (r"{\\rtf1\\ansi Escaped\\par twice}", "Escaped\ntwice"),
    ],
)
def test_a_formatted_note_is_read_as_its_text(stored, text):
    assert without_markup(pl.Series(["plain", stored])).to_list() == ["plain", text]
