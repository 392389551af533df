"""``semicvx label``, and ``compare`` and ``bounds`` on files."""

import json
import os
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sample_tables import SAMPLES, customers

from semicvx import SafeClassifier
from semicvx.cli import main
from semicvx.cli.label import METHODS

LABEL = ["label", "in.csv", "--target", "churn", "--output", "out.csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    customers()[0].to_csv("in.csv", index=False)


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.mark.parametrize("target", SAMPLES)
def test_the_command_fills_in_what_the_estimator_does(target):
    table, truth = SAMPLES[target]()
    table.to_csv("in.csv", index=False)
    told = json.loads(run("label", "in.csv", "--target", target, "-o", "out.csv", "--json").stdout)
    before, after = (pd.read_csv(name, dtype=str, keep_default_na=False) for name in ("in.csv", "out.csv"))
    model = SafeClassifier().fit(table.drop(columns=target), table[target])
    assert after.iloc[:, :-3].equals(before)
    assert after["predicted_label"].tolist() == model.transduction_.astype(str).tolist()
    assert (model.transduction_ == truth).mean() > 0.9
    assert ((after["label_given"] == "True") == (before[target] != "")).all()
    assert told["columns"] == model.preparation_.columns_ | {target: "the labels"}
    assert told["report"]["n_changed"] == model.n_changed_
    assert sum(each["filled"] for each in told["classes"]) == table[target].isna().sum()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_labels_reports_and_draws(method):
    result = run(*LABEL, "--method", method, "--ignore", "City", "--positive", "no", "--plot", "report.svg")
    out, truth = pd.read_csv("out.csv"), customers()[1]
    assert (out["predicted_label"] == truth).mean() > 0.8
    assert out["label_score"][truth == "No"].mean() > out["label_score"][truth == "Yes"].mean()
    assert (
        "customer  left out: an identifier" in result.stdout
        and "city      left out: ignored" in result.stdout
    )
    assert sorted(os.listdir()) == ["in.csv", "out.csv", "report.svg"]


def test_top_k_picks_the_best_scored_rows_of_the_positive_class():
    run(*LABEL, "--metric", "top_k", "--top", "7", "--positive", "No")
    filled = pd.read_csv("out.csv").query("not label_given").sort_values("label_score")
    assert filled["predicted_label"].tolist() == ["Yes"] * 89 + ["No"] * 7


def test_progress_and_logs_go_to_standard_error_on_request():
    assert run(*LABEL, "--method", "tsvm").stderr == ""
    result = run(*LABEL, "--method", "tsvm", "--json", "-v")
    assert "reading" in result.stderr and "objective" in result.stderr
    assert json.loads(result.stdout)["method"] == "TSVM"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "in.csv"], "would overwrite in.csv"),
        (["-o", "link.csv"], "would overwrite in.csv"),
        (["-o", "nowhere/out.csv"], "folder is missing"),
        (["-o", "out.doc"], "must end in .csv"),
        (["--plot", "out.doc"], "must end in .png"),
        (["--target", "chrun"], "Did you mean 'churn'?"),
        (["--ignore", "town"], "--ignore 'town' is not a column"),
        (["--positive", "maybe"], "not one of the classes, 'No', 'Yes'"),
        (["--top", "5"], "--top belongs to --metric top_k"),
        (["--unlabeled", "yes"], "one class, 'No'"),
    ],
)
def test_an_error_is_one_line_and_nothing_is_written(arguments, message, tmp_path):
    os.link("in.csv", "link.csv")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(*LABEL, *arguments, exit_code=1)
    assert result.stdout == "" and message in result.stderr and result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_too_many_rows_are_refused_before_the_columns_are_read(monkeypatch, tmp_path):
    monkeypatch.setattr("semicvx.formulations.errors.free_memory", lambda: 10**8)
    monkeypatch.delattr("semicvx.files.dataset.type_columns")
    (tmp_path / "in.csv").write_text("x,churn\n1,a\n2,b\n" + "3,\n" * 30_000)
    assert "30,002 rows and 2 classes needs 0.10 GB" in run(*LABEL, exit_code=1).stderr


def test_an_option_that_the_method_lacks_is_refused():
    assert (
        "--method tsvm takes no --metric"
        in run(*LABEL, "--method", "tsvm", "--metric", "f1", exit_code=2).stderr
    )


def test_an_svmlight_copy_has_the_predictions_and_keeps_the_rest(tmp_path):
    (tmp_path / "in.svm").write_text("# two words\n+1 1:2 # first\n-1 2:2\n0 qid:7 2:3\n")
    run("label", "in.svm", "-o", "out.svm", "--method", "svm")
    lines = [line.partition(" # label_score=") for line in (tmp_path / "out.svm").read_text().splitlines()]
    assert [line[0] for line in lines] == ["# two words", "+1 1:2 # first", "-1 2:2", "-1 qid:7 2:3"]
    assert [line[2].split()[-1] for line in lines[2:]] == ["label_given=True", "label_given=False"]


def test_compare_scores_the_hidden_labels_of_a_file():
    result = run("compare", "in.csv", "--target", "churn", "--labels", "10")
    assert "120 rows, 2 classes, 10 labels" in result.stdout and "the 14 hidden rows" in result.stdout
    scores = [line.split()[2] for line in result.stdout.splitlines() if line.startswith("supervised SVM")]
    assert scores[0] in {f"{100 * right / 14:.1f}" for right in range(10, 15)}
    assert "an identifier" in result.stderr
    assert "is not a file" in run("compare", "digit", exit_code=2).stderr


def test_bounds_of_a_file_lie_below_its_objectives():
    result = run("bounds", "in.csv", "--target", "churn", "--rows", "12")
    assert "4 labeled and 8 unlabeled rows" in result.stdout
    rows = [
        line.split() for line in result.stdout.splitlines() if line.startswith(("sdp", "wellsvm", "exact"))
    ]
    bounds, objectives = np.array([row[1:3] for row in rows], dtype=float).T
    assert len(rows) == 4 and bounds.max() <= objectives.min()


def test_help_imports_no_numerical_library():
    code = (
        "import sys; from semicvx.cli import main\n"
        "for name in main.commands: main([name, '--help'], standalone_mode=False)\n"
        "assert not {'cvxpy', 'numba', 'numpy', 'pandas'} & set(sys.modules)"
    )
    assert b"--target" in subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
@pytest.mark.parametrize(
    ("stalled", "stall", "number"),
    [
        ("semicvx.SVM.fit", "sum(range(10**14))", signal.SIGINT),  # a loop that never looks for signals
        ("os.fsync", "time.sleep(600)", signal.SIGINT),
        ("os.fsync", "time.sleep(600)", signal.SIGTERM),
    ],
)
def test_an_interrupt_stops_the_fit_or_the_write_and_leaves_no_file(stalled, stall, number):
    code = (
        "import os, signal, time, semicvx.cli; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"{stalled} = lambda *_: (print(flush=True), {stall}); semicvx.cli.main()"
    )
    command = [sys.executable, "-c", code, *LABEL, "--method", "svm"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            process.send_signal(number)
            assert process.communicate(timeout=120) == (b"", b"")
        finally:
            process.kill()
    assert process.returncode in (-number, 128 + number)
    assert os.listdir() == ["in.csv"]
