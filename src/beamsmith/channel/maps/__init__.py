"""A city's buildings, streets and water in metres: from OpenStreetMap, GeoJSON or Overpass, or generated."""
