"""A network of many cells.

A `scenario` says what it is, and `links` gives the gains of its beams, from any `LinkSource`. `coverage` maps them.
Two engines run policies on them: `day` follows traffic through time, and `snapshot` is the multicell paper's admission
of users in drops. `power` turns what the radios do into watts.
"""
