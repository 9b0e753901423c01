"""A day of traffic, slot by slot: what each policy consumes, and the service that its users get.

`engine` serves queues on the arrays of `air`. `simulation` runs one step of a day round it, with `users`, their
`reports`, `handover` and `waking`, and `days` runs many. `planning` turns `recipes` into policies: `sweeps` learns
their beams, `schedules` and `threshold` offer who sleeps, and `tuning` chooses among the offers. `outcome` judges and
reports them.
"""
