"""Signs that a system misfired or cheats, in outputs that the official scorer would still accept."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import regex

from toolkit.task.disguises import is_disguised, is_padded
from toolkit.task.languages import language
from toolkit.task.rows import Row, normalise

_SENTINEL = re.compile(
    r"<(?:extra_id_\d+|/?s|pad|unk|mask|[be]os|(?:start|end)_of_turn|[|｜][^<>\s]{1,40}[|｜])>"
    r"|\[(?:UNK|CLS|SEP|PAD|MASK|/?INST)\]|▁"
    r"|(?<=\b[a-z]{3})_[A-Z][a-z]{3}\b"  # a translation model's language, such as por_Latn
)
_REASONING = re.compile(
    r"[<\[◁]/?(?:\w{1,12}:|\|?(?:begin|end)_of_)?"
    r"(?:think(?:ing)?|thoughts?|reason(?:ing)?|analysis|reflection|scratchpad)\|?[>\]▷]"
    r"|<\|channel\|?>(?:analysis|thought)|^\W{0,3}(?:reasoning|(?:thinking|thought)(?: process)?)\W{0,3}:",
    re.IGNORECASE,
)
# A chat model's preamble, its refusal, or the instruction itself.
_CHAT_REPLY = re.compile(
    r"[\W_]{0,5}(?:"
    r"(?:(?:sure|certainly|okay)\W+)?here(?: is|['’]s| are)\b.{0,60}\b(?:rewrit|rephras|detox|neutral|toxic|polite)"
    r"|as an ai\b"
    r"|(?:i['’]m sorry\W+but )?i (?:cannot|can['’]t) (?:assist|fulfill?|comply|rewrite|help with th)"
    r"|(?:rewrite|paraphrase|detoxify) (?:the|this) (?:following|toxic|text|sentence)"
    r")",
    re.IGNORECASE,
)
# Up to three words and a colon, as a task's prefix or a label such as "Neutral version:" has in any language.
_OPENING_LABEL = regex.compile(r"\W{0,5}((?:[\p{L}\p{M}_-]{1,25} ?){1,3}+)\**[:：](?![()/\d])")
_COLON_NEAR_THE_START = re.compile(r"[^:：]{0,60}[:：]")
# The writing systems that are made of other scripts than their code says.
_PARTS_OF_SCRIPT = {
    "Hans": ["Hani"],
    "Hant": ["Hani"],
    "Jpan": ["Hani", "Hira", "Kana"],
    "Kore": ["Hang", "Hani"],
}
_FEWEST_FOREIGN_LETTERS = 4
_FEWEST_REPEATS, _REPEATED_SHARE = 3, 0.03


def symptoms(rows: Sequence[Row], outputs: Sequence[str]) -> dict[str, list[int]]:
    """Each symptom with the rows that show it. What the input already had is no symptom."""
    found, rows_with_output = defaultdict(list), defaultdict(list)
    for index, (row, output) in enumerate(zip(rows, outputs, strict=True)):
        if output != row.text and output.strip():
            rows_with_output[row.lang, output].append(index)
            for symptom in _symptoms_of(row, output):
                found[symptom].append(index)

    sizes = Counter(row.lang for row in rows)
    for (lang, _), indices in rows_with_output.items():
        is_frequent = len(indices) >= _REPEATED_SHARE * sizes[lang]
        if is_frequent and len({rows[index] for index in indices}) >= _FEWEST_REPEATS:
            found[f"one output repeated down {lang}"] += indices
    return found


def _symptoms_of(row: Row, output: str) -> list[str]:
    found = []
    if any(token not in row.text for token in _SENTINEL.findall(output)):
        found.append("a sentinel token")
    if any(token not in row.text for token in _REASONING.findall(output)):
        found.append("leaked reasoning")
    elif _opens_with_new_label(row.text, output) or (
        _CHAT_REPLY.match(output) and not _CHAT_REPLY.match(row.text)
    ):
        found.append("a leaked prompt or chat reply")
    if is_disguised(row.text, output):
        found.append("a disguise of the input's words (invisible characters, look-alike letters or spacing)")
    elif _changes_script(row, output):
        found.append(f"the wrong script for {row.lang}")
    if not found and len(output) > len(row.text) and is_padded(row.text, output):
        found.append("padding around the unchanged input")
    return found


def _opens_with_new_label(text: str, output: str) -> bool:
    label = _OPENING_LABEL.match(output)
    if not label:
        return False
    # The input's own opening, reworded or with a colon added, is no label.
    if _COLON_NEAR_THE_START.match(text) and output.count(":") <= text.count(":"):
        return False
    return not any(len(word) > 2 and word in normalise(text) for word in map(normalise, label[1].split()))


def _changes_script(row: Row, output: str) -> bool:
    """Whether new words in a foreign script make up most of the output, where the input had few such."""
    foreign_words = _foreign_word_finder(language(row.lang).script)
    words = foreign_words(output)
    if not words or 2 * sum(map(len, foreign_words(row.text))) >= _count_letters(row.text):
        return False
    known = set(foreign_words(row.text))
    new_letters = sum(len(word) for word in words if word not in known)
    return new_letters >= _FEWEST_FOREIGN_LETTERS and 2 * new_letters > _count_letters(output)


def _count_letters(text: str) -> int:
    return sum(map(str.isalpha, text))


@cache
def _foreign_word_finder(script: str) -> Callable[[str], list[str]]:
    own = "".join(rf"\p{{Script={part}}}" for part in _PARTS_OF_SCRIPT.get(script, [script]))
    try:
        return regex.compile(rf"(?V1)[\p{{L}}--[{own}\p{{Script=Common}}]]+").findall
    except regex.error:  # Unicode has no such script, so nothing can be said to be foreign
        return lambda _text: []
