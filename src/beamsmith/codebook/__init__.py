"""Codebooks, steering beams, their quality, and the search that fits beams to known channels."""
