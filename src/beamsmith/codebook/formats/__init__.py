"""Codebooks in files: our own in `storage`, and other tools' in `imports` and `exports`."""
