"""Beam prediction: design the swept beams, the serving beams, and the predictor that links them."""
