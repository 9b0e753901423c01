"""How a user describes an array. This module loads no NumPy, so that the command can offer it and start quickly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ArrayOptions:
    """`array` is ROWSxCOLS, ROWSxCOLSx2, or a file of element positions; `element` is a name or a pattern file.

    `position_unit` (wavelengths, m or mm) is for a file whose columns do not say, and `dual_polarised` puts a ±45°
    pair at each position. `element_axes`, such as "z,y", names the axes of an HFSS model that face front and up.
    `frequency_hz` turns metres into wavelengths, and picks one of a pattern file's frequencies.
    """

    array: str | None = None
    spacing_wavelengths: float | None = None
    element: str | None = None
    element_axes: str | None = None
    position_unit: str | None = None
    dual_polarised: bool = False
    frequency_hz: float | None = None
