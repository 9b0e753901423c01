"""The default learner: send `probes`, estimate every user's channel from its reports, and shape beams to them."""
