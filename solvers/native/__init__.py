"""The native back end: compiled dual coordinate ascent, with Newton's method for ill-conditioned data."""
