"""What every other package needs, and nothing about radio.

`errors` holds the failures that users see. `files`, `tables`, `columns` and `matrices` read and write, atomically and
with messages that name the file. `compiled`, `blas` and `executors` spread work over threads, processes and clusters,
`checkpoints` lets it resume, and `progress` shows it. `intervals` gives every confidence interval.
"""
