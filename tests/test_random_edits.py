"""Random edits, methods and back ends: an edit is met or refused by name, and never ignored."""

from dataclasses import replace
from unittest import mock

import edit_table
import numpy as np
import other_edit_cases as other
import pytest
from edit_cases import EDITS, METHODS, ON_LABELS, Edited
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import LOSSES, seeds

from semicvx import EditError, solve
from semicvx.solvers.hybrid import backend as hybrid

BACKENDS = ["native", "cvxpy", "auto", "newton", "sweeps"]
SOUND = [name for name in EDITS if name not in ("mixed", "nonlinear")]


def some_of(names, most):
    return st.lists(st.sampled_from(list(names)), min_size=1, max_size=most, unique=True)


def run(case, method, backend):
    """ "newton" and "sweeps" are "auto" as it acts on many rows, and on many features."""
    if backend not in ("newton", "sweeps"):
        return METHODS[method](case.program, backend=backend)
    with mock.patch.multiple(hybrid, FEWEST_ENTRIES=0, NARROWEST_SWEPT=0 if backend == "sweeps" else 300):
        return METHODS[method](case.program)


def check(case, method, backend):
    try:
        result = run(case, method, backend)
    except EditError as refusal:
        names = [*case.edits, *["loss"] * bool({"other loss", "row weights"} & set(case.edits))]
        is_built_in_limit = method == "sdp_rlt" and ("squared_hinge" in str(refusal) or backend == "native")
        assert any(repr(name) in str(refusal) for name in names) or is_built_in_limit
        assert method != "exact" or backend == "native" or {"mixed", "nonlinear"} & set(case.edits)
        return None
    if case.optimum == np.inf:
        assert result.status == "infeasible"
        return None
    for found in (result.rounded or result, *result.pool):
        assert found.value == pytest.approx(case.value_at(found), rel=1e-5, abs=1e-6)
        assert found.value >= case.optimum - 1e-5 * (1 + abs(case.optimum))
    assert result.bound is None or result.bound <= case.optimum + 1e-5 * (1 + abs(case.optimum))
    if method == "exact" or (result.rounded or result).status == "optimal":
        assert (result.rounded or result).value == pytest.approx(case.optimum, rel=1e-4, abs=1e-5)
    return result


@settings(max_examples=20)
@given(seeds, some_of(SOUND, 3), st.sampled_from(LOSSES), some_of(METHODS, 2), st.sampled_from(BACKENDS))
def test_an_edit_is_carried_or_refused_by_name(seed, edits, loss, methods, backend):
    case = Edited(seed, edits, loss)
    for method in {"exact", *methods}:
        check(case, method, backend)


@settings(max_examples=12)
@given(seeds, some_of([*ON_LABELS, "row weights", "balance"], 3), st.sampled_from(LOSSES), st.booleans())
def test_the_chain_of_bounds_holds_under_edits_on_the_labels(seed, edits, loss, is_conic):
    case = Edited(seed, edits, loss)
    results = [check(case, method, "cvxpy" if is_conic else "native") for method in ("sdp", "wellsvm")]
    if case.optimum < np.inf:
        sdp, wellsvm = results
        chain = np.array([sdp.supervised.value, sdp.bound, wellsvm.bound, case.optimum])
        assert (np.diff(chain) >= -1e-4 * case.optimum).all()
        assert {sdp.certificate, wellsvm.certificate} == {"verified"}
        check(case, "sdp_rlt", "auto")


@pytest.mark.parametrize("family", other.PROGRAMS)
@settings(max_examples=8)
@given(seeds, st.sampled_from([*other.KINDS, "removal"]), st.sampled_from(["auto", "native", "cvxpy"]))
def test_in_other_families_too(family, seed, kind, backend):
    rng, (build, variables) = np.random.default_rng(seed), other.PROGRAMS[family]
    program, variable = build(seed), str(rng.choice(variables))
    name = str(rng.choice(list(program.parts))) if kind == "removal" else "edit"
    if kind == "removal":
        edited = program.without(name)
    else:
        edited = other.with_edit(program, variable, kind, solve(program)[variable], rng)
    for method in {None, str(rng.choice(other.methods_of(program)))}:
        try:
            result = solve(edited, method, backend=backend)
        except EditError as refusal:
            assert repr(name) in str(refusal)
            continue
        except ValueError as unfit:  # as it would be without the edit
            assert f"method={method!r}" in str(unfit)
            continue
        if family in other.CONVEX and result.status in ("optimal", "infeasible", "unbounded"):
            reference = solve(replace(edited, family=None))
            assert (result.status, result.value) == (
                reference.status,
                pytest.approx(reference.value, abs=1e-4),
            )
        if result.variables and kind == "term":
            terms = [other.at(result, edited, term).value for term in edited.terms.values()]
            assert result.value == pytest.approx(sum(terms), abs=1e-4)
        elif result.variables and kind != "removal":
            assert other.at(result, edited, edited.constraints["edit"][0]).value(1e-5)


def test_the_manuals_tables_are_those_of_the_code():
    assert edit_table.tables() in edit_table.PAGE.read_text("utf-8"), "Run python tests/edit_table.py"
