"""The settings of infill. `system.toml` explains each."""

from pydantic import PositiveInt

from toolkit.editing.system import EditingSettings


class InfillSettings(EditingSettings):
    model: str
    read_pairs: PositiveInt
    read_neutral: PositiveInt
    epochs: PositiveInt
