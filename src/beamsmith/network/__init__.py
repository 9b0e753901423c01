"""The multicell simulator.

A `scenario` gives a `layout` and `traffic`, from which a `drop` draws users and channels. `simulation` offers them one
by one to a policy's scheduler, which `power_control` holds to the limits. `runs` spreads drops over workers, and
`kpis`, `power` and `energy` price the result. `policies` decide, and `training` makes those that learn.
"""
