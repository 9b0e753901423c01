"""The search that fits beams to users whose channels are known or estimated.

`optimiser` climbs any objective. `fitting` finds beams for the users' `objectives`, by `relaxation` and `ascent`.
`hedging` adds users for the places that a log missed. `promises` then keeps the floor, no harm and the `ceilings`.
"""
