"""Maps of a whole network.

`sweeps` are the beams that need no measurement, `states` turns a user's choice of beams into what each sector sends,
`maps` gives that at every place, and `results` sums it up. `joint` learns beams from simulated `reports` or a log, and
`drive_test` corrects the model.
"""
