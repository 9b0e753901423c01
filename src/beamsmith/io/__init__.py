"""From bytes to typed columns, matrices and coordinates, with nothing about radio."""
