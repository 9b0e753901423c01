"""How good a codebook is on held-out users, and whether it is better than another."""
