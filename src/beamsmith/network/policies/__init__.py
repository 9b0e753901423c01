"""Policies: how a sector chooses its sub-array or its beams, and which sectors sleep."""
