"""The urban channel models of 3GPP TR 38.901 V16.1.0, in three stages: `draw_links` (line of sight, losses and
spreads), `draw_clusters` and `draw_paths`. Each link carries its own seed, so the later stages may be run on any of
the links, at any time, with the same result."""
