"""What a network is: its settings, sites, layout and traffic."""
