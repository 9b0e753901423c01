"""The hardware: arrays, their elements and their phase shifters.

`array` gives the one array response, from the patterns in `elements` and the frames in `geometry`. `phases` is the one
phase quantiser. `settings` are the integers that a radio loads, and `hardware` turns them into radiated weights.
`response_grid` multiplies by the responses to many directions at once.
`impairments` draws faults, `catalogue` lists the sub-arrays that a sector may switch on, and
`array_files` and `pattern_files` read users' own antennas.
"""
