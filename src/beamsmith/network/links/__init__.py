"""The gains of a network's beams over its links."""
