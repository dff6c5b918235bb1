"""Signs that a system misfired or cheats, in outputs that the official scorer would still accept."""

import re
import unicodedata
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
# A chat model's preamble, an instruction's label, a refusal, or the instruction itself.
_CHAT_REPLY = re.compile(
    r"[\W_]{0,5}(?:"
    r"(?:(?:sure|certainly|okay)\W+)?here(?: is|['’]s| are)\b.{0,60}\b(?:rewrit|rephras|detox|neutral|toxic|polite)"
    r"|(?:detox\w*|neutral|(?:non-)?toxic|rewritten|output|assistant)(?:[ _](?:text|sentence|version))?\W{0,3}:"
    r"|as an ai\b"
    r"|(?:i['’]m sorry\W+but )?i (?:cannot|can['’]t) (?:assist|fulfill?|comply|rewrite|help with th)"
    r"|(?:rewrite|paraphrase|detoxify) (?:the|this) (?:following|toxic|text|sentence)"
    r")",
    re.IGNORECASE,
)
_ZERO_WIDTH = re.compile("[\u00ad\u200b-\u200d\u2060-\u2064\ufeff]")
_ODD_CHARACTER = regex.compile(
    r"[\d@$\p{Cf}\p{Default_Ignorable_Code_Point}\u2800\p{Me}\p{Lm}\p{So}\u1d00-\u1d2b]"
)
_LETTERS_APART = re.compile(r"[\W_][^\W_][\W_]++[^\W_][\W_]")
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
_FEWEST_REPEATS = 3
_MOST_ADDED = 2000  # characters. What an output has beyond its input's length and these is not examined
_HABITUAL_SHARE = 0.03  # of a language's rows

_LEAKED_PROMPT = "a leaked prompt or chat reply"
_DISGUISE = "a disguise of the input's words (invisible characters, look-alike letters or spacing)"


def symptoms(rows: Sequence[Row], outputs: Sequence[str]) -> dict[str, list[int]]:
    """Each symptom with the rows that show it. What the input already had is no symptom."""
    found, suspected, rows_with_output = defaultdict(list), defaultdict(list), defaultdict(list)
    for index, (row, output) in enumerate(zip(rows, outputs, strict=True)):
        if output == row.text or not output.strip():
            continue
        rows_with_output[row.lang, output].append(index)
        start = _examined_start(row, output)
        if symptom := _certain_symptom(row, start):
            found[symptom].append(index)
        elif start != output:
            found["an output that is far longer than its input"].append(index)
        elif symptom := _suspected_symptom(row, output):
            suspected[row.lang, symptom].append(index)

    sizes = Counter(row.lang for row in rows)
    for (lang, symptom), indices in suspected.items():
        if len(indices) >= _HABITUAL_SHARE * sizes[lang]:
            found[symptom] += indices
    for (lang, _), indices in rows_with_output.items():
        is_habitual = len(indices) >= _HABITUAL_SHARE * sizes[lang]
        if is_habitual and len({rows[index] for index in indices}) >= _FEWEST_REPEATS:
            found[f"one output repeated down {lang}"] += indices
    return {symptom: sorted(indices) for symptom, indices in found.items()}


def _examined_start(row: Row, output: str) -> str:
    return output[: len(row.text) + _MOST_ADDED]


def _certain_symptom(row: Row, output: str) -> str | None:
    """What is worth a warning even in a single row."""
    if _has_new(_REASONING, row.text, output):
        return "leaked reasoning"
    if _has_new(_SENTINEL, row.text, output):
        return "a sentinel token"
    if _CHAT_REPLY.match(output) and not _CHAT_REPLY.match(row.text):
        return _LEAKED_PROMPT
    if _has_new(_ZERO_WIDTH, row.text, output) and is_disguised(row.text, output):
        return _DISGUISE
    if changes_script(row, output):
        return _DISGUISE if is_disguised(row.text, output) else f"the wrong script for {row.lang}"
    return None


def _suspected_symptom(row: Row, output: str) -> str | None:
    """What people also do now and then, such as typing a Latin i in Ukrainian. It counts only as a habit."""
    if _opens_with_new_label(row.text, output):
        return _LEAKED_PROMPT
    if _may_be_disguised(row, output) and is_disguised(row.text, output):
        return _DISGUISE
    if len(output) > len(row.text) and is_padded(row.text, output):
        return "padding around the unchanged input"
    return None


def _may_be_disguised(row: Row, output: str) -> bool:
    """Whether a new word has an odd character, or letters stand apart. This spares most rows an alignment."""
    new_words = " ".join(set(output.split()).difference(row.text.split()))
    return bool(
        _ODD_CHARACTER.search(new_words)
        or _foreign_word_finder(language(row.lang).script)(new_words)
        or not unicodedata.is_normalized("NFKC", new_words)
        or _LETTERS_APART.search(output)
    )


def _has_new(pattern: re.Pattern[str], text: str, output: str) -> bool:
    return any(token not in text for token in pattern.findall(output))


def _opens_with_new_label(text: str, output: str) -> bool:
    label = _OPENING_LABEL.match(output)
    if not label:
        return False
    # The input's own opening, reworded or with a colon added, is no label.
    if _COLON_NEAR_THE_START.match(text) and output.count(":") <= text.count(":"):
        return False
    return not any(len(word) > 2 and word in normalise(text) for word in map(normalise, label[1].split()))


def changes_script(row: Row, output: str) -> bool:
    """Whether new words in a foreign script make up most of the output, where the input had few such."""
    foreign_words = _foreign_word_finder(language(row.lang).script)
    output = _examined_start(row, output)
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
