"""A ray tracer for cities of upright prisms on flat ground.

`surfaces` and `scene` turn buildings into walls, edges and an index of them. Once per mast, `beams` finds the wall
sequences and `lit_edges` the edges that may diffract. For each user, `routes` solves the reflections by images, and
`diffraction` pairs the lit edges with the user's `skyline` and its `mirrors`. `bounds` says which of those bends are
worth solving, and `fields` and `utd` give each route its gain. `search` and `tracer` run these steps for given
positions, and `site` adds the users and the antenna.
"""
