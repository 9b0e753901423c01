"""Codebooks, their quality, and the search that fits them to known channels.

`fitting` takes an objective and a coverage floor, and runs `selection`, `relaxation` and `ascent` in turn. `steering`
makes the classical codebooks. `metrics`, `evaluation` and `verdict` judge beams. `storage`, `imports` and `exports`
move them through files, in a `device`'s own element order and sign.
"""
