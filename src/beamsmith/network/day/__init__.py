"""A day of traffic, slot by slot: what each policy consumes, and the service that its users get."""
