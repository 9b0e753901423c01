"""Propagation, and the channels made from it.

`raytrace`, `tr38901`, `geometric` and `imports` all yield `Paths`, and `response` turns those and two arrays into
channels. A `ChannelSet` holds rays or ready-made matrices, `covariance` reduces it to what RSRP depends on, `split`
holds users out, and `storage` is its file. A network draws on a `LinkSource`, which is `tr38901` or `traced`.
"""
