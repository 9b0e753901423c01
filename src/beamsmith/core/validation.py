"""Check a file's settings or stored JSON against a Pydantic model."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from beamsmith.core.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)


def validated(model: type[_Model], content: object, *keys: str) -> _Model:
    """Return `content`, which a file holds under `keys`, as a `model`. An error names the first wrong entry."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        place, cause = ".".join(map(str, [*keys, *fault["loc"]])), fault["msg"]
        if fault["type"] == "value_error":  # one of our own checks, which may concern several entries
            raise InputError(f"{place}: {fault['ctx']['error']}".lstrip(": ")) from error
        if cause.startswith("Input should"):
            cause = f"{cause.replace('Input should', 'must')}, not {repr(fault['input'])[:40]}"
            raise InputError(f"`{place}` {cause}") from error
        raise InputError(f"`{place}`: {cause}") from error
