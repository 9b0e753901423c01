"""The electricity that a radio draws."""
