"""The multicell paper's engine: users arrive one by one in a drop, and a policy admits or blocks each.

`simulation` offers a `drop`'s users to a policy's scheduler, which `power_control` holds to the limits. `runs` spreads
drops over workers, and `kpis` sums them up. `policies` decide, `training` makes those that learn, and `registry` finds
either kind by name.
"""
