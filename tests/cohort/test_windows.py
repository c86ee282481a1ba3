from datetime import timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lupiet_mlflow.cohort.windows import parse_window
from tests.cohorts import START, cohort, prepared_tables, texts_by_case


def timeline(folder, notes, window, stay=None, **data):
    """The texts that a window holds of one case, whose notes are given as rows."""
    others, stays = cohort(12)
    others = others.with_columns(**data.pop("others", {}))
    case = {"case_id": "x", "group": "x", "start": START, "label": "1", "split": "train"} | (stay or {})
    notes = pl.concat([others, pl.DataFrame(notes).with_columns(case_id=pl.lit("x"))], how="diagonal_relaxed")
    stays = pl.concat([stays, pl.DataFrame([case])], how="diagonal_relaxed").drop(data.pop("drop", []))
    return texts_by_case(prepared_tables(folder, notes, stays, window, **data), window).get("x")


def at(**offset):
    return START + timedelta(**offset)


def test_a_time_window_leaves_out_its_end_and_keeps_what_came_before_its_start(tmp_path):
    times = [at(hours=24), at(hours=24, microseconds=-1), at(days=-3), at(hours=0)]
    notes = {"time": times, "text": ["at the end", "just inside", "before", "at the start"]}
    assert timeline(tmp_path, notes, "24h") == ["before", "at the start", "just inside"]


def test_without_a_start_a_case_starts_at_its_first_document(tmp_path):
    notes = {"time": [at(days=5), at(days=5, hours=23), at(days=6)], "text": ["a", "b", "c"]}
    assert timeline(tmp_path, notes, "24h", drop=["start"]) == ["a", "b"]


def test_a_document_counts_from_when_it_could_be_read(tmp_path):
    notes = {
        "time": [at(hours=20), at(hours=2), at(hours=5), at(hours=30)],
        "available_time": [at(hours=40), at(hours=10), None, at(hours=1)],
        "text": ["signed late", "signed in time", "never signed", "signed before it was charted"],
    }
    others = {"available_time": "time"}
    assert timeline(tmp_path, notes, "24h", others=others) == ["signed in time"]
    assert timeline(tmp_path, notes, "24h", others=others, assumed_delay="0h") == ["never signed", "signed in time"]


def test_a_date_alone_counts_at_the_end_of_its_day(tmp_path):
    notes = {"time": ["2030-01-13", "2030-01-14", "2030-01-14 07:59"], "text": ["today", "tomorrow", "timed"]}
    assert timeline(tmp_path, notes, "24h") == ["today", "timed"]


def test_count_windows_skip_empty_documents_and_repeats(tmp_path):
    notes = {"time": [at(hours=h) for h in range(5)], "text": ["a", " ", "a\n", "b", "c"]}
    assert timeline(tmp_path, notes, "2 docs") == ["a", "b"]


@pytest.mark.parametrize(("count", "inside"), [(10, 3), (20, 6), (4, 2), (1, 1)])
def test_a_share_window_holds_the_first_shares(tmp_path, count, inside):
    notes = {"time": [at(hours=h) for h in range(count)], "text": [f"n{h}" for h in range(count)]}
    assert timeline(tmp_path, notes, "3/10") == notes["text"][:inside]


def test_ties_in_time_do_not_follow_the_order_of_rows(tmp_path):
    notes = pl.DataFrame({"time": [START] * 4, "text": ["d", "a", "c", "b"]})
    assert timeline(tmp_path, notes, "2 docs") == timeline(tmp_path, notes.reverse(), "2 docs")


@pytest.mark.parametrize(
    ("given", "spelt"),
    [("1d", "24h"), ("72 hours", "3d"), ("1 min", "60s"), ("1.5h", "90m"), ("2DOCS", "2 docs"), ("3 / 10", "3/10")],
)
def test_each_window_has_one_spelling(given, spelt):
    assert str(parse_window(given)) == spelt


@pytest.mark.parametrize("given", ["24", "0h", "-1d", "0 docs", "11/10", "1/0", "", "1 month", "999999999w"])
def test_what_is_no_window_is_refused(given):
    with pytest.raises(ValueError, match="is not a window"):
        parse_window(given)


@settings(max_examples=300)
@given(st.text() | st.from_regex(r"\d{1,12}(\.\d{1,8})? ?(s|m|h|d|w|docs|/\d{1,8})", fullmatch=True))
def test_any_text_is_refused_or_survives_a_round_trip(text):
    try:
        window = parse_window(text)
    except ValueError as error:
        message = str(error)
    else:
        assert parse_window(str(window)) == window
        return
    assert "is not a window" in message


def test_a_chunk_that_disagrees_with_its_time_lets_no_later_text_in(tmp_path):
    notes, stays = cohort(12)
    notes = notes.with_columns(part=pl.Series([1, 2, 2, 1] * 12))
    data = prepared_tables(tmp_path, notes, stays, columns={"chunk": "part"})
    assert texts_by_case(data, "24h")[stays["case_id"][0]] == notes["text"][:2].to_list()
