"""Maps of a whole network: each sector's `sweeps`, the `maps` that they give, and the beams learned on them."""
