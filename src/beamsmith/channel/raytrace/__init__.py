"""A ray tracer for cities of upright prisms on flat ground.

`scene` turns buildings into walls, edges and a grid. `beams` finds the wall sequences once per mast, `routes` and
`diffraction` solve each user exactly by images, and `fields` and `utd` give each route its gain. `tracer` runs these
steps for given positions, and `site` adds the users and the antenna.
"""
