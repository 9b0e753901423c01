"""Other learners, against which ours are measured."""
