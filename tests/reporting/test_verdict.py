import polars as pl
import pytest

from benchmarks.false_claims import METHODS, claim_rate, simulated_study
from lupiet_mlflow.reporting.tables import TextTable, write_csv
from lupiet_mlflow.reporting.verdict import Verdict

OF_THE_PAPER = [method for method in METHODS if "plus" not in method]


def verdict(methods=OF_THE_PAPER, **settings):
    return Verdict(*simulated_study(seed=0, methods=methods, **settings), "24h")


@pytest.mark.parametrize(
    "settings", [{"patients": 18, "cases": 400}, {"patients": 40, "cases": 200, "seed_noise": 1.5}]
)
@pytest.mark.slow
def test_with_no_true_gain_one_is_claimed_at_most_5_percent_of_the_time(settings):
    assert claim_rate(60, **settings) <= 0.05


def test_a_true_gain_is_found_and_one_that_self_distillation_shares_is_not_credited():
    assert verdict(gains={"lupiet": 1}).headline().startswith("Later text helped.")
    shared = verdict(gains={"lupiet": 1, "self_distillation": 1})
    assert shared.headline().startswith("A gain over the baseline, but no detectable gain that is due to later text.")
    assert verdict().headline().startswith("No detectable gain")


def test_lupiet_plus_credits_later_text_only_with_its_gain_over_its_own_control():
    assert verdict(METHODS[-3:], gains={"lupiet_plus": 1}).headline().startswith("Later text helped.")
    shared = verdict(METHODS, gains={"lupiet_plus": 1, "lupiet_plus_control": 1})
    assert shared.headline().startswith("A gain over the baseline, but no detectable gain that is due to later text.")


def test_later_text_gets_no_credit_without_a_control():
    record, seeds = simulated_study(seed=0, gains={"lupiet": 1}, methods=OF_THE_PAPER)
    record = record.updated(arms=[arm for arm in record.arms if arm.method != "self_distillation"])
    assert "add the method self_distillation" in Verdict(record, seeds, "24h").headline()


@pytest.mark.parametrize(
    ("settings", "diagnosis"),
    [
        ({"gains": {"teacher": 0}}, "not detectably better than the baseline"),
        ({"gains": {"teacher": 6}}, "give the outcome away"),
        ({"nothing_more": 0.8}, "mostly see the same text: in 80%"),
        ({"cases": 60, "patients": 60}, "consider cross_validation"),
    ],
)
def test_each_diagnosis(settings, diagnosis):
    assert verdict().cautions() == []
    assert any(diagnosis in caution for caution in verdict(**settings).cautions())


def test_when_most_cases_are_positive_it_is_the_negatives_that_are_too_few():
    record, seeds = simulated_study(seed=0, cases=60, patients=60)
    assert (
        Verdict(record.updated(classes=record.classes[::-1]), seeds, "24h").headline().startswith("Too few negatives")
    )


def test_a_test_set_with_too_few_events_is_said_to_be_so_first_and_a_model_at_chance_too():
    assert verdict(cases=60, patients=60, gains={"lupiet": 3}).headline().startswith("Too few positives")
    at_chance = verdict(gains=dict.fromkeys(METHODS, -0.8)).headline()
    assert at_chance.endswith("it is not detectably better than chance.")
    assert "chance" not in verdict().headline()


def test_users_text_stays_text_in_latex():
    latex = TextTable("50% #1", ["a_b"], [[r"\input{x} & $"]]).latex()
    assert r"\textbackslash{}input\{x\} \& \$ \\" in latex
    assert r"\caption{50\% \#1.}" in latex


@pytest.mark.parametrize(
    ("cell", "guarded"),
    [
        *((plain, False) for plain in ("-Xk3_a", "+", "-", "-12.5", "+ve", "@ward", "+a/B9==", "a=b(c)", "=")),
        *((call, True) for call in ("=1+1", "=A1", "+SUM(A1)", "@SUM(A1)", "-2+cmd|' /C calc'!A0", "\t=cmd()")),
    ],
)
def test_only_a_cell_that_could_call_something_is_guarded(tmp_path, cell, guarded):
    assert write_csv(pl.DataFrame({cell: [cell]}), tmp_path / "out.csv") == guarded
    assert (
        pl.read_csv(tmp_path / "out.csv", has_header=False, infer_schema=False).rows() == [("'" * guarded + cell,)] * 2
    )
