"""Learners that turn what a `Radio` reports into a codebook."""
