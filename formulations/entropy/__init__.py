"""Maximum entropy, and the graph programs that are its limits."""

__all__: list[str] = []
