"""The downlink: coding, QAM and OFDM, a fast abstraction of them, hybrid precoders, and the rates that users get."""
