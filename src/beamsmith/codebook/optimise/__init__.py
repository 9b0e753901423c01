"""The search that fits beams to users whose channels are known or estimated.

`fitting` takes an objective and a coverage floor, picks a start, and runs `relaxation` and `ascent` in turn.
"""
