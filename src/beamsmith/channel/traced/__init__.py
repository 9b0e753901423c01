"""A traced city as a `LinkSource`: the outdoor `ground`, each mast's rays in a `cache`, and the `source` itself."""
