"""Which references a report may show, and which outputs would give the others away."""

from collections import defaultdict
from collections.abc import Sequence

from evaluation.board.results import READ_ERRORS, Result
from evaluation.board.texts import Texts, fold
from evaluation.scoring.references import References, has_public_references, references_of
from toolkit.base.console import warn
from toolkit.task.rows import Row


class Disclosure:
    """What one report may show of some groups of results, each of one signature.

    `references` is True to show all references, False to show none, and None to show those that are public.
    """

    def __init__(self, groups: Sequence[Sequence[Result]], references: bool | None) -> None:
        self._shows_all = references is True
        self._shown: dict[str | None, dict[Row, list[str]]] = {}  # by the references' hash
        self._unchecked: set[str | None] = set()
        self._hidden: defaultdict[str, list[str]] = defaultdict(list)  # folded, by their folded input
        for results in groups:
            if results and not results[0].scores.signature.is_reference_free:
                self._add(results, references)
        self._all_hidden = {reference for own in self._hidden.values() for reference in own}

    def _add(self, results: Sequence[Result], references: bool | None) -> None:
        # A folder from elsewhere must not decide that references are public.
        sources = [result for result in results if result.is_computed_here] or results
        digest = results[0].scores.signature.references
        found = _load(sources)
        is_public = any(has_public_references(result.summary, result.scores) for result in sources)
        if references or (references is None and is_public):
            self._shown[digest] = found.by_row if found else {}
        elif found:
            self._hide(found.by_row)
        else:
            warn("Sentences are left out too, since outputs that repeat a reference cannot be found.")
            self._unchecked.add(digest)

    def _hide(self, by_row: dict[Row, list[str]]) -> None:
        inputs = fold([row.text for row, own in by_row.items() for _ in own])
        references = fold([reference for own in by_row.values() for reference in own])
        for text, reference in zip(inputs, references, strict=True):
            self._hidden[text].append(reference)

    def shows_sentences(self, result: Result) -> bool:
        is_checked = result.scores.signature.references not in self._unchecked
        return result.has_table and bool(result.rows) and is_checked

    def references(self, result: Result, row: Row) -> list[str]:
        return self._shown.get(result.scores.signature.references, {}).get(row, [])

    def withheld(self, result: Result, texts: Texts) -> list[int]:
        """The outputs that are any hidden reference, or hold their own, whatever the case or punctuation.

        An entry that copies the references has all its rewrites withheld, since the rest may be near copies.
        """
        if result.gives_references_away and not self._shows_all:
            suspects = list(range(len(texts.outputs.texts)))
        elif self._all_hidden:
            suspects = self._repeating_a_reference(texts)
        else:
            suspects = []
        return [index for index in suspects if texts.outputs.texts[index] != texts.inputs.texts[index]]

    def _repeating_a_reference(self, texts: Texts) -> list[int]:
        found = []
        for index, (text, output) in enumerate(zip(texts.inputs.folded, texts.outputs.folded, strict=True)):
            is_repeat = output in self._all_hidden
            for reference in self._hidden.get(text, ()):
                is_repeat |= reference in output and reference not in text
            if is_repeat:
                found.append(index)
        return found


def _load(results: Sequence[Result]) -> References | None:
    """One signature has one set of references, so the first source that can be read will do."""
    failure = None
    for result in results:
        try:
            return references_of(result.folder, result.scores)
        except READ_ERRORS as error:
            failure = error
    warn(f"References are left out. {failure}")
    return None
