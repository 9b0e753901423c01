"""The multicell paper's engine: users arrive one by one in a drop, and a policy admits or blocks each."""
