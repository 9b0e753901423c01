"""The multicell simulator: layout, traffic, admission, power control, energy and sub-array policies."""
