"""Learners, which turn what a `Radio` reports into a codebook.

The default is `probing`: design `probes`, run `estimation` of every user from their powers, with `calibration` where
the array needs it, and then `shaping` of the beams. `adaptation` watches a deployed codebook. `marl` is the codebook
paper's method, and `drl`, `aco`, `cnn_mimo`, `direction_matching` and `local_search` are its rivals.
"""
