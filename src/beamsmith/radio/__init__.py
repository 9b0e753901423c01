"""All that a learner may touch: the `Radio` protocol, its reports, and the simulated radio."""
