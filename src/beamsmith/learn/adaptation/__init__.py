"""Keeping a deployed codebook up to date: `monitor` looks for a `change`, and `relearning` repairs it."""
