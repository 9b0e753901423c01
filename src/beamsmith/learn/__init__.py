"""Learners, which turn what a `Radio` reports into a codebook.

The default is `probing`. It stands on `recovery`, and on `calibration` where the array needs it. `prediction` designs
swept and serving beams, and `wide_beams` a search in two levels. `selection` chooses among installed beams. `joint`
fits a whole network, and `adaptation` watches a deployed codebook.
`marl` is the codebook paper's method, built on `wolpertinger`, and `rivals` holds the others. `registry` finds any of
them by name, and `runs` gives the long ones a budget and a checkpoint.
"""
