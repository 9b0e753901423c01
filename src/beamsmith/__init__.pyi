from .core.errors import BeamsmithError as BeamsmithError
