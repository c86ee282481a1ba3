import polars as pl
import pytest

from lupiet_mlflow.errors import DataError
from lupiet_mlflow.sources.xmi import with_xmi_concepts
from lupiet_mlflow.text.concepts import read_dictionary
from lupiet_mlflow.text.tokens import tokenise
from tests.cohorts import cohort, prepared_tables

TERMS = [
    ("C01", "Chest pain", "N"),
    ("C02", "pain", "N"),
    ("C03", "hest", "N"),
    ("C04", "fever", "O"),
    ("C05", "pain", "N"),
]
RRF = "".join(f"{cui}|ENG|P|L1|PF|S1|Y|A1||||SRC|PT|1|{term}|0|{suppressed}||\n" for cui, term, suppressed in TERMS)
TABLE = "cui;term\n" + "".join(f"{cui};{term}\n" for cui, term, suppressed in TERMS if suppressed == "N")


@pytest.mark.parametrize(("name", "content"), [("MRCONSO.RRF", RRF), ("terms.csv", TABLE)])
def test_a_dictionary_matches_whole_words_in_any_case(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    dictionary = read_dictionary(tmp_path / name, tokenise(prepared_tables(tmp_path, *cohort(12))))

    found = dictionary.concepts(pl.Series(["CHEST-pain, fever", "painful chest", "pain pain"]))

    assert [sorted(text.split()) for text in found] == [["c01", "c02", "c05"], [], ["c02", "c02", "c05", "c05"]]


XMI = """<xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:textsem="http:///textsem.ecore" xmlns:refsem="http:///refsem.ecore">
<textsem:SignSymptomMention xmi:id="1" ontologyConceptArr="7 8"/>
<textsem:MedicationMention xmi:id="2" ontologyConceptArr="9"/>
<refsem:UmlsConcept xmi:id="7" cui="C0008031"/><refsem:UmlsConcept xmi:id="8" cui="C0008031"/>
<refsem:UmlsConcept xmi:id="9" cui="C0004057"/></xmi:XMI>"""


def test_ctakes_output_gives_one_concept_for_each_mention(tmp_path):
    (tmp_path / "a.txt.xmi").write_text(XMI)
    cases = with_xmi_concepts(pl.DataFrame({"case_id": ["a", "b"]}), tmp_path)
    assert cases["concepts"].to_list() == ["C0004057 C0008031", None]
    with pytest.raises(DataError, match="named after a case"):
        with_xmi_concepts(pl.DataFrame({"case_id": ["c"]}), tmp_path)
