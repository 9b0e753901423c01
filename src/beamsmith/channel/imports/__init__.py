"""Rays and impulse responses from other tools: DeepMIMO v3 and v4, Sionna, and CSV tables."""
