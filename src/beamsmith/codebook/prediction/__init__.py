"""The stored predictor: from a few reports to the beam that a user should be served on."""
