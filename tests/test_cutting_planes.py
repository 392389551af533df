import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

from semicvx import EditError, Program, solve
from semicvx.solvers import MasterSolution, cutting_planes

RNG = np.random.default_rng(0)
PLANES = np.c_[RNG.normal(size=(300, 4)), RNG.normal(size=300)]


def lowest_point(planes):
    """Of the largest of ``plane @ (x, 1)`` on a box."""
    rows = np.c_[planes[:, :-1], -np.ones(len(planes))]
    return linprog([0, 0, 0, 0, 1], rows, -planes[:, -1], bounds=[(-9, 9)] * 4 + [(None, None)])


def master(cuts, warm):
    if warm is not None:
        np.testing.assert_array_equal(cuts[: len(warm.kept)], warm.solution.point[1][warm.kept])
    found = lowest_point(cuts)
    return MasterSolution(found.fun, -found.ineqlin.marginals, (found.x[:-1], cuts))


def oracle(solution, cuts):
    heights = PLANES @ np.append(solution.point[0], 1)
    return PLANES[[heights.argmax()] * 2] if heights.max() > solution.value + 1e-9 else PLANES[:0]


def test_a_users_master_and_oracle_reach_the_optimum_on_few_cuts():
    run = cutting_planes(master, oracle, PLANES[:1], patience=2)
    assert (run.status, run.solution.value) == ("converged", pytest.approx(lowest_point(PLANES).fun))
    assert sum(row["idle"] for row in run.trace) > 0
    assert len(run.cuts) < len(run.trace) < 60
    assert (np.diff([row["master"] for row in run.trace]) >= -1e-9).all()


def test_the_round_limit_is_reported():
    run = cutting_planes(master, oracle, PLANES[:1], max_rounds=3)
    assert (run.status, len(run.trace), len(run.cuts)) == ("iteration_limit", 3, 3)


def ball():
    """The unit ball as all its tangent planes."""
    x = cp.Variable(3)
    program = Program("Ball").with_variable("x", x).with_term("cost", np.array([1.0, 2, 2]) @ x)
    box = np.vstack([np.eye(3), -np.eye(3)])
    return program.with_cuts(
        "tangents", lambda a: a @ x <= 1, lambda at: at["x"] / np.linalg.norm(at["x"]), box
    )


def test_a_declared_family_of_cuts_is_solved_and_edited():
    program = ball()
    result = solve(program)
    assert (result.status, result.value) == ("optimal", pytest.approx(-3, rel=1e-5))
    edited = solve(program.with_constraint("flat", program["x"][0] == 0))
    assert edited.value == pytest.approx(-np.sqrt(8), rel=1e-5)
    assert "[tangents]" in str(program)


def test_a_stopped_master_is_a_bound_but_not_optimal():
    result = solve(ball(), max_rounds=2)
    assert result.status == "iteration_limit"
    assert result.bound < -3


def test_cuts_must_give_one_entry_each():
    x = cp.Variable(2)
    with pytest.raises(EditError, match="'sum'"):
        Program("").with_variable("x", x).with_cuts("sum", lambda a: cp.sum(a @ x) <= 1, list, np.eye(2))


def test_a_large_objective_does_not_hide_a_violated_cut():
    program = ball()
    result = solve(program.with_term("cost", -1e5 * (program["x"] @ [1, 2, 0])))
    assert np.linalg.norm(result["x"]) == pytest.approx(1, abs=1e-4)


def test_cuts_on_integer_variables():
    x = cp.Variable(2, integer=True)
    program = Program("Lattice").with_variable("x", x).with_term("cost", -(x @ [1, 1.1]))
    disc = program.with_cuts(
        "disc", lambda a: a @ x <= 2.5, lambda at: at["x"] / np.linalg.norm(at["x"]), np.eye(2)
    )
    assert solve(disc)["x"].tolist() == [1, 2]
