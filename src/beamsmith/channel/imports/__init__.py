"""Rays and impulse responses from other tools: DeepMIMO, Sionna, Wireless InSite and CSV tables.

Each reader converts its tool's angles, units and carrier phase to this project's conventions, so nothing after it
depends on where a channel came from.
"""
