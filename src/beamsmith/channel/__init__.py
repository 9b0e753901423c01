"""Propagation as `Paths`, the channel sets made from them or read from files, and the models that produce them."""
