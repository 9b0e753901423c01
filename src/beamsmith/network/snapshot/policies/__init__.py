"""Policies: how a sector chooses its sub-array or its beams, and which sectors sleep.

`protocol` says what a policy may see. `rules` holds those that need no training, `adaptive` is the default, `learned`
and `dqn` follow the multicell paper, and `own_beams` runs the first release's stored codebooks and anchors.
"""
