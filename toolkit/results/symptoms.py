"""Signs that a system misfired, in outputs that the official scorer would still accept."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache

from toolkit.task.rows import Row

_SENTINEL = re.compile(
    r"<(?:extra_id_\d+|/?s|pad|unk|mask|[be]os|/?think|(?:start|end)_of_turn|[|｜][^<>\s]{1,40}[|｜])>"
    r"|\[(?:UNK|CLS|SEP|PAD|MASK|/?INST)\]|_(?:Latn|Cyrl|Arab|Deva|Ethi|Hans|Jpan|Hebr)\b|▁"
)
_PROMPT = re.compile(
    r"[\W_]{0,5}(?:"
    # The mT0 baseline's prefixes.
    r"(?:detoxify|детоксифицируй|детоксифікуй|entgiften|desintoxicar|disintossicare|désintoxiquer|排毒|解毒"
    r"|إزالة السموم|विषहरण|መርዝ መርዝ|לְסַלֵק רַעַל|токсиннарны чыгару"
    # An instruction's labels.
    r"|(?:detoxified|neutral|(?:non-)?toxic|rewritten)(?:[ _](?:text|sentence|version))?|output|assistant"
    r")\W{0,3}[:：]"
    # A chat model's preamble, its refusal, or the instruction itself.
    r"|(?:(?:sure|certainly|okay)\W+)?here(?: is|['’]s| are)\b"
    r".{0,60}\b(?:rewrit|rephras|detox|neutral|toxic|polite)"
    r"|as an ai\b"
    r"|(?:i['’]m sorry\W+but )?i (?:cannot|can['’]t) (?:assist|fulfill?|comply|rewrite|help with th)"
    r"|(?:rewrite|paraphrase|detoxify) (?:the|this) (?:following|toxic|text|sentence)"
    r")",
    re.IGNORECASE,
)
_LATIN, _CYRILLIC, _HAN = "A-Za-zÀ-ɏ", "\u0400-\u052f", "\u3400-\u9fff"
_SCRIPTS = {
    "am": "\u1200-\u139f",
    "ar": "\u0600-\u077f\ufb50-\ufefc",
    "he": "\u0590-\u05ff",
    "hi": "\u0900-\u097f",
    "ja": f"\u3040-\u30ff\uff66-\uff9f{_HAN}",
    "zh": _HAN,
    **dict.fromkeys(("ru", "uk", "tt"), _CYRILLIC),
    **dict.fromkeys(("de", "en", "es", "fr", "it", "hin"), _LATIN),
}


def symptoms(rows: Sequence[Row], outputs: Sequence[str]) -> dict[str, list[int]]:
    """Each symptom with the rows that show it. What the input already had is no symptom."""
    found, sources = defaultdict(list), defaultdict(list)
    for index, (row, output) in enumerate(zip(rows, outputs, strict=True)):
        if output == row.text or not output.strip():
            continue
        sources[row.lang, output].append(index)
        if any(token not in row.text for token in _SENTINEL.findall(output)):
            found["a sentinel token"].append(index)
        if _PROMPT.match(output) and not _PROMPT.match(row.text):
            found["a leaked prompt or chat reply"].append(index)
        if _changes_script(row, output):
            found[f"the wrong script for {row.lang}"].append(index)

    sizes = Counter(row.lang for row in rows)
    for (lang, _), indices in sources.items():
        if len(indices) >= max(3, 0.03 * sizes[lang]) and len({rows[index] for index in indices}) >= 3:
            found[f"one output repeated down {lang}"] += indices
    return found


def _changes_script(row: Row, output: str) -> bool:
    """Whether new words in a foreign script make up most of the output, where the input had few such."""
    find = _foreign_words(row.lang)
    words = find(output)
    if not words or 2 * sum(map(len, find(row.text))) >= sum(map(str.isalpha, row.text)):
        return False
    new = sum(len(word) for word in words if word not in row.text)
    return new >= 4 and 2 * new > sum(map(str.isalpha, output))


@cache
def _foreign_words(lang: str) -> Callable[[str], list[str]]:
    return re.compile(rf"[^\W\d_{_SCRIPTS[lang]}]+").findall
