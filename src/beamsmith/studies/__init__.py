"""The papers' experiments. `registry` names them, and each returns `Findings`, which `reproduce` writes to a folder."""
