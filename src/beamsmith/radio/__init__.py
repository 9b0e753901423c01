"""All that a learner may touch.

`protocol` defines `Radio` and the budget that it counts, and `abilities` the optional ACKs, sounding and feedback.
`simulated` and `link_radio` answer from channels, through a `receiver` with noise and NR's steps. `logs` reads the same
`Reports` from files, and `journal` keeps what real hardware has answered. `access` attaches users to beams.
"""
