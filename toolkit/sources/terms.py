"""The lexicon that a system's setting names, read only once a text needs it."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from toolkit.base.console import warn
from toolkit.base.errors import ToolkitError
from toolkit.sources.editions import current_edition
from toolkit.sources.lexicon import ANY_LANGUAGE, Lexicon, load_lexicon
from toolkit.task.languages import LANGUAGES, language


class Terms:
    """The terms of `file`, or else of the task's lexicon, which work in other languages never loads."""

    def __init__(self, file: str, extra: Mapping[str, Iterable[str]] = {}) -> None:
        self.file = file
        self.extra = extra

    def find(self, text: str, lang: str) -> list[tuple[int, int]]:
        """The spans of the terms in a text, as `Lexicon.find` gives them."""
        return self.lexicon.find(text, lang) if self.may_hold(lang) else []

    def lacks(self, lang: str) -> bool:
        if not self.may_hold(lang):
            return True
        return not any(self.lexicon.terms.get(key) for key in (lang, language(lang).base, ANY_LANGUAGE))

    def may_hold(self, lang: str) -> bool:
        return bool(self.file) or language(lang).base in LANGUAGES

    def check(self, languages: Collection[str]) -> None:
        """Read the terms now if work in these languages will, so that a fault shows before any download."""
        if any(map(self.may_hold, languages or current_edition().languages)):
            self.lexicon  # noqa: B018

    @cached_property
    def lexicon(self) -> Lexicon:
        try:
            terms = load_lexicon(self.file)
        except ToolkitError as error:
            if self.file or current_edition().is_preset:
                raise
            # A user's edition does not depend on the task's data sets.
            warn(f"Going on without the task's lexicon. {error} --set lexicon=FILE names your own.")
            terms = {}
        languages = {*terms, *self.extra}
        return Lexicon({lang: [*terms.get(lang, ()), *self.extra.get(lang, ())] for lang in languages})
