"""Beams for every sector of a network, learned together from the RSRP that users report of several cells.

`spectra` turns reports into the power that reaches each user from each direction of each sector. `ordering` and
`sinr` choose when and where each SSB points, and `learner` joins the steps and gives each sector its predictor.
"""
