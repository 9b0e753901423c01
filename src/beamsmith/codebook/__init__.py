"""Codebooks, their quality, and the search that fits them to known channels.

`optimise` shapes beams to users under a `coverage` floor, and `selection` picks them from a given set. `steering` and
`widened` make the classical codebooks, of which `rivals` finds the strongest. `evaluate` judges beams, and `formats`
moves them through files, in a `device`'s own element order and sign.
"""
