"""The choice of a back end for a program."""

from semicvx.formulations.errors import EditError
from semicvx.formulations.structure import Structure

from .cvxpy_backend import CvxpyBackend
from .hybrid.backend import HybridBackend, hybrid_methods
from .native.backend import NativeBackend
from .settings import Settings
from .subproblem import Backend


def wants_native(settings: Settings, obstacles: list[str]) -> bool:
    """Whether to run natively, given the edits that native code cannot carry."""
    if settings.backend == "native" and obstacles:
        raise EditError(
            f'backend="native" cannot carry {", ".join(obstacles)}. Use backend="cvxpy" or "auto".'
        )
    return settings.backend == "native" or (settings.backend == "auto" and not (obstacles or settings.solver))


def make_backend(structure: Structure, settings: Settings) -> Backend:
    if wants_native(settings, structure.model_edits):
        return NativeBackend.for_structure(structure, settings)
    is_free = settings.backend == "auto" and settings.solver is None
    if is_free and (methods := hybrid_methods(structure, settings)):
        return HybridBackend(structure, settings, methods)
    return CvxpyBackend(structure, settings)
