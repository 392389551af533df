import cvxpy as cp
import matplotlib
import numpy as np
import pytest
from click.testing import CliRunner
from reference import blobs, enumerated_optimum, row_costs

from semicvx import compare_relaxations, formulations, plots, solve
from semicvx.cli import main

matplotlib.use("Agg")
X, _, Y = blobs(0)
PROGRAM = formulations.s3vm(X, Y, C_unlabeled=0.5)


def test_the_table_brackets_the_enumerated_optimum():
    table = compare_relaxations(PROGRAM)
    optimum = enumerated_optimum(X @ X.T, Y, row_costs(Y, 1, 0.5), "squared_hinge", 4)
    assert table.index.tolist() == ["supervised", "sdp", "sdp_rlt", "wellsvm", "tsvm", "exact"]
    assert table.columns.tolist() == ["bound", "objective", "gap", "seconds", "status"]
    assert (table["bound"].max(), table["objective"].min()) == pytest.approx((optimum, optimum), rel=1e-5)
    assert table["bound"][["supervised", "sdp", "wellsvm", "exact"]].is_monotonic_increasing
    np.testing.assert_allclose(table["gap"], 1 - table["bound"] / table["objective"], atol=1e-12)
    lines = {line.get_label(): line for line in plots.plot_bounds(table).lines}
    np.testing.assert_array_equal(lines["certified lower bound"].get_xdata(), table["bound"])


def test_methods_that_cannot_take_the_input_are_skipped_with_the_reason():
    edited = compare_relaxations(PROGRAM.with_term("sparsity", cp.norm1(PROGRAM["w"])))
    assert edited["status"]["exact"] == "optimal"
    assert edited["status"][["sdp", "sdp_rlt", "wellsvm"]].str.match("skipped.*'sparsity'").all()
    large = compare_relaxations(formulations.s3vm(*blobs(0, 20, 7000)[::2]), time_limit=1)
    assert large["status"][["sdp", "sdp_rlt", "exact"]].str.match("skipped.*rows").all()
    assert large["objective"].notna().tolist() == [True, False, False, True, True, False]
    assert "sdp (skipped)" in [label.get_text() for label in plots.plot_bounds(large).get_yticklabels()]


def test_a_trace_plot_keeps_the_master_apart_from_the_bound():
    result = solve(formulations.wellsvm(PROGRAM))
    master, bound = plots.plot_trace(result).lines
    assert (master.get_label(), bound.get_label()) == ("master's value", "certified bound")
    assert list(master.get_ydata()) == [row["master"] for row in result.trace]
    with pytest.raises(ValueError, match="no trace"):
        plots.plot_trace(solve(formulations.svm(X, Y)))


def test_the_command_prints_the_table_and_draws_it(tmp_path):
    done = CliRunner().invoke(
        main, ["bounds", "moons", "--rows", "14", "--plot", str(tmp_path / "bounds.png")]
    )
    rows = {line.split()[0]: line.split()[1:] for line in done.output.splitlines() if line}
    assert float(rows["supervised"][0]) <= float(rows["sdp"][0]) <= float(rows["exact"][0])
    assert rows["exact"][-1] == "optimal"
    assert (tmp_path / "bounds.png").read_bytes().startswith(b"\x89PNG")
    assert CliRunner().invoke(main, ["bounds", "moons", "--rows", "999"]).exit_code == 2
