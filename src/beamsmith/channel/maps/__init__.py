"""A city's buildings, streets and water, in metres from the mast.

`reader` makes a `CityMap` from OpenStreetMap or GeoJSON, `tags` interprets heights, `overpass` downloads an area, and
`district` generates one that needs no file.
"""
