"""What every other package needs, and nothing about radio.

`errors` holds the failures that users see, and `files` reads and writes, atomically and with messages that name the
file. `compiled`, `blas` and `executors` spread work over threads, processes and clusters, and `progress` shows it.
`machine_code` and `kernel_cache` hold all that leans on Numba's insides to save time.
`checkpoints` lets it resume, under `locks` that keep other runs out, and `code_digest` notices when a user's own code
has changed. `intervals` gives every confidence interval.
"""
