"""The physical layer: coding, modulation, OFDM, hybrid precoders and rates."""
