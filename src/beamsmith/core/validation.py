"""Check stored JSON against a Pydantic model."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from beamsmith.core.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


def validated(model: type[_Model], content: object, *keys: str) -> _Model:
    """Return `content`, which a file holds under `keys`, as a `model`. An error names the first wrong entry."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"`{'.'.join(map(str, [*keys, *problem['loc']]))}`: {problem['msg']}") from error
