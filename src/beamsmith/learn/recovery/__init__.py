"""Recover users' channels from their reports, on a given model of the array. `calibration` and `probing` stand on it.

`observations` are the reports as bounds. `single_path` and `pursuit` fit paths to one user, under the priors of a
`site_model`, and `retrieval` needs no geometry. `users` turns either into covariances.
"""
