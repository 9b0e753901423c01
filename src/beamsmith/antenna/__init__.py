"""Arrays, element patterns, orientation, phase shifters, hardware impairments and the sub-array catalogue."""
