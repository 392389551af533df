"""An estimator's ``edit=`` means what the user meant by it, or is refused with the cause."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp
from reference import blobs

from semicvx import TSVM, UMVP, BregmanBall, EditError, MaxEnt, OneClassIB, WellSVM, formulations

X, TRUTH, Y = blobs(3, 12, 28)
LOW_RANK = {"kernel": "rbf", "kernel_rank": 10}


def parity(program):
    f, group = program["f"], program.data["side_info"]
    return program.with_constraint("parity", cp.mean(f[group]) == cp.mean(f[~group]))


@pytest.mark.parametrize("estimator", [TSVM, MaxEnt, UMVP, OneClassIB, BregmanBall])
@pytest.mark.parametrize(
    ("edit", "message"), [(3, "must be one function"), (lambda p: p.data["side_info"], "reads side_info")]
)
def test_an_edit_that_cannot_be_applied_says_why(estimator, edit, message):
    with pytest.raises(EditError, match=message):
        estimator(edit=edit).fit(X, Y)


@pytest.mark.parametrize("side_info", [3, {"group": TRUTH}, sp.csr_array(X)])
def test_side_information_is_an_array(side_info):
    with pytest.raises(ValueError, match="side_info must be a dense array"):
        TSVM(edit=parity).fit(X, Y, side_info)


@pytest.mark.parametrize("edit", [formulations.sdp, lambda _: formulations.s3vm(X[:20], Y[:20])])
def test_an_edit_cannot_swap_the_program_for_another_kind(edit):
    with pytest.raises(EditError, match="must return an edited 'S3VM"):
        TSVM(edit=edit).fit(X, Y)


def test_the_mean_of_an_empty_group_is_refused_by_name():
    with pytest.raises(EditError, match="'parity' divides by zero"):
        TSVM(edit=parity).fit(X, Y, np.ones(len(X), dtype=bool))


def test_an_empty_list_of_links_is_no_edit():
    model = WellSVM(edit=lambda program: program.with_constraint("links", [])).fit(X, Y)
    assert model.result_.value == WellSVM().fit(X, Y).result_.value


def test_with_a_low_rank_kernel_an_edit_sees_the_users_columns():
    def by_column(program):
        return parity(program.with_data(side_info=program.data["X"][:, 1] > 0))

    model, group = TSVM(edit=by_column, **LOW_RANK).fit(X, Y), X[:, 1] > 0
    for scores in (model.decision_function(X), model.baseline_.decision_function(X)):
        assert scores[group].mean() == pytest.approx(scores[~group].mean(), abs=1e-6)
    with pytest.raises(EditError, match="'sign' uses w"):
        TSVM(edit=lambda p: p.with_constraint("sign", p["w"][0] >= 0), **LOW_RANK).fit(X, Y)


def test_the_given_labels_of_three_classes_cannot_be_freed():
    y = np.where(np.isnan(Y), np.nan, np.arange(len(Y)) % 3)
    with pytest.raises(EditError, match="'given labels' edits the labels"):
        TSVM(edit=lambda program: program.without("given labels")).fit(X, y)


@pytest.mark.parametrize("variable", ["P", "S"])
def test_maxent_refuses_to_number_rows_that_it_left_out(variable):
    model = MaxEnt(graph=None, edit=lambda p: p.with_constraint("row", p[variable][3, 0] >= 0.9))
    with pytest.raises(EditError, match="'row' is on rows"):
        model.fit(X[::-1], Y[::-1])
    assert model.fit(X, TRUTH).result_[variable][3, 0] >= 0.9 - 1e-6
