import re
from collections.abc import Sequence

from toolkit import Row, Settings, System


class MySettings(Settings):
    replacements: dict[str, str]


class MySystem(System):
    settings: MySettings

    def submit(self, rows: Sequence[Row]) -> Sequence[str]:
        """One neutral text for each row (text, lang), in order."""
        return [self.rewrite(row.text) for row in rows]

    def rewrite(self, text: str) -> str:
        replacements = self.settings.replacements
        swapped = re.sub(r"\w+", lambda word: replacements.get(word[0].lower(), word[0]), text)
        return text if swapped == text else " ".join(swapped.split())
