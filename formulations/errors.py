"""The two refusals that callers may want to catch. Other bad input is a plain ``ValueError``."""

from .memory import free_memory

# The rest is left for the arrays that come with a large matrix, and for other programs.
USABLE_MEMORY_SHARE = 0.7
_NEGLIGIBLE_BYTES = 2**26


class EditError(ValueError):
    """A program or a method cannot carry an edit. The message names the edit."""


class TooLargeError(MemoryError, ValueError):
    """The input is past a size limit. The message names an alternative."""


def require_memory(n_bytes: float, purpose: str, alternative: str) -> None:
    """Refuse a job before it takes more memory than this process may still take."""
    if n_bytes < _NEGLIGIBLE_BYTES:
        return
    usable = USABLE_MEMORY_SHARE * free_memory()
    if n_bytes > usable:
        raise TooLargeError(
            f"{purpose} needs {n_bytes / 1e9:,.2f} GB of memory, and {usable / 1e9:,.2f} GB can be used. "
            f"{alternative}"
        )
