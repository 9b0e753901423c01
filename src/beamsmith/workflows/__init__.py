"""One function for each command: read the inputs, do the job, write the outputs.

Each checks its options and its output's name before the work starts. Each that prints results returns an object whose
`text()` and `to_json()` are what the command prints. `studies` holds the papers' experiments.
"""
