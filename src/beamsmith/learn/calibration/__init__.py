"""What reports reveal about an array that nobody calibrated."""
