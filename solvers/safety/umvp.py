"""UMVP: the game for its measure, on either master."""

from functools import partial

import numpy as np
from scipy.stats import rankdata

from semicvx.formulations.arguments import Array
from semicvx.formulations.program import Program
from semicvx.formulations.safety.measures import AUC, Accuracy, Breakeven, FMeasure, TopK, top_shares
from semicvx.formulations.safety.minimax import WorstCaseGain
from semicvx.formulations.safety.votes import Changes
from semicvx.formulations.safety.weights import read_weight_set

from ..backends import wants_native
from ..cutting_planes import MasterSolution, WarmStart
from ..direct import solve_as_declared
from ..result import Certificate, Result
from ..settings import Settings
from .labelings import Counts, FSets, TopSets, Votes
from .minimax import MAX_ROUNDS, Play, Space, play
from .rankings import AUCRanks, BreakevenRanks, OwnMeasure, strict_ranks
from .weights import Master, on_simplex


def solve_umvp(program: Program, settings: Settings, *, max_rounds: int = MAX_ROUNDS) -> Result:
    """The tolerance is the absolute gap of the min-max LP, in the measure's units."""
    family = program.family
    assert isinstance(family, WorstCaseGain)
    space = space_of(family, settings.rng)
    found = play_program(program, space, settings, max_rounds)

    prediction, before, measure = found.point, space.baseline, family.measure
    if isinstance(space, Counts):
        prediction, before = space.changes.apply(found.point), family.baseline
    changed = prediction != before
    if isinstance(measure, TopK):
        prediction = strict_ranks(prediction, before) if found.value else rankdata(before)
        changed = top_shares(prediction, measure.k) != top_shares(before, measure.k)
    gains = space.gains(found.point) if found.value else np.zeros(len(found.alpha))
    point = {"prediction": prediction, "changed": changed, "gains": gains}
    return game_result(found, point, settings, "solver" if isinstance(space, OwnMeasure) else "verified")


def play_program(program: Program, space: Space, settings: Settings, max_rounds: int) -> Play:
    weights = read_weight_set(program)
    master = Master(weights) if wants_native(settings, []) else partial(_declared_master, program, settings)
    return play(space, weights, master, settings, max_rounds)


def game_result(
    found: Play, point: dict[str, Array], settings: Settings, certificate: Certificate = "verified"
) -> Result:
    return Result(
        found.status(settings),
        found.value,
        found.bound,
        certificate,
        variables={**point, "alpha": found.alpha, "theta": np.array(found.bound)},
        backend="native" if wants_native(settings, []) else "cvxpy",
        trace=found.run.trace,
        iterations=len(found.run.trace),
    )


def space_of(family: WorstCaseGain, rng: np.random.Generator) -> Space:
    labelings, baseline = family.labelings, family.baseline
    match measure := family.measure:
        case Accuracy():
            return Votes(Changes.proposed(labelings, baseline, family.confidence), 1.0, rng)
        case FMeasure():
            return FSets(Changes.proposed(labelings, baseline, family.confidence), measure, rng)
        case TopK():
            margins = strict_ranks(baseline) - (len(baseline) - measure.k + 0.5)
            lead = measure.score(margins, labelings) - measure.score(baseline, labelings)
            return TopSets(Changes.proposed(labelings > 0, margins > 0, np.abs(margins)), lead, rng)
        case AUC():
            return AUCRanks(labelings, baseline)
        case Breakeven():
            return BreakevenRanks(labelings, baseline, rng)
    return OwnMeasure(measure, labelings, baseline)


def _declared_master(
    program: Program, settings: Settings, cuts: Array, warm: WarmStart | None
) -> MasterSolution:
    master = program.with_constraint("predictions", cuts @ program["alpha"] <= program["theta"])
    result = solve_as_declared(master, settings)
    return MasterSolution(float(result["theta"]), result.duals["predictions"][0], on_simplex(result["alpha"]))
