"""The search that fits beams to users whose channels are known or estimated.

`optimiser` climbs any objective. `fitting` picks a start for the users' utilities, and runs `relaxation` and `ascent`.
"""
