"""The key of a round: whose output each item is, which text is the input, and who rates it."""

from pathlib import Path

from pydantic import BaseModel

from toolkit.base.files import Stored


class Item(BaseModel):
    """One input with one output, which several entries may have given."""

    input: str
    output: str
    lang: str
    entries: list[str]
    output_first: bool
    raters: list[str] = []

    @property
    def texts(self) -> tuple[str, str]:
        """In the order in which raters see them."""
        return (self.output, self.input) if self.output_first else (self.input, self.output)


class Key(Stored):
    name: str
    groups: dict[str, tuple[str, ...]]  # the languages of each of the edition's averages
    items: dict[str, Item]  # by the id that the sheets show


def key_beside(sheets: Path) -> Path:
    """The key lies outside the folder of sheets, so that the whole folder can be handed out."""
    folder = sheets if sheets.name not in ("", "..") else sheets.resolve()
    return folder.with_name(f"{folder.name}-key.json")
