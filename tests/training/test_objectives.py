from math import exp, log

import pytest
import torch

from lupiet_mlflow.training.objectives import Codes, Distillation

# At tau 2 these soften to (1/4, 3/4) and (1/2, 1/2). At tau 1 the student's are (1/10, 9/10).
STUDENT, TEACHER, LABEL = torch.tensor([[0, 2 * log(3)]]), torch.tensor([[5.0, 5.0]]), torch.tensor([0])


def test_the_loss_is_equations_3_to_6_of_the_paper():
    divergence = 0.25 * log(0.25 / 0.5) + 0.75 * log(0.75 / 0.5)
    loss = Distillation(tau=2, alpha=0.3).loss(STUDENT, LABEL, TEACHER)
    assert loss.item() == pytest.approx(0.7 * log(10) + 0.3 * divergence)


def test_hintons_form_turns_the_divergence_round_and_scales_it():
    divergence = 0.5 * log(0.5 / 0.25) + 0.5 * log(0.5 / 0.75)
    loss = Distillation(tau=2, alpha=0.3, form="hinton").loss(STUDENT, LABEL, TEACHER)
    assert loss.item() == pytest.approx(0.7 * log(10) + 0.3 * 4 * divergence)


def test_codes_are_learnt_under_binary_cross_entropy():
    loss = Codes.loss(torch.tensor([[0.0, 2.0]]), torch.tensor([[True, False]]))
    assert loss.item() == pytest.approx((log(2) + log(1 + exp(2))) / 2)
