"""From a chat model's reply to a rewrite, or to the reason why it holds none."""

import re

from toolkit import Fallback
from toolkit.task.rows import normalise

REFUSED, EMPTY, CUT_OFF = "refusal", "empty reply", "cut-off reply"

_THINKING = re.compile(r"\A.*</think>|<think>.*", re.DOTALL)
_PREAMBLE = re.compile(
    r"\A(?:(?:sure|certainly|of course|okay)\W+)?here(?: is|['’]s)\b[^:\n]{0,40}"
    r"(?:rewrit|rephras|edited|neutral|polite|toxic|version|text|sentence)[^:\n]{0,60}:[\s*]*"
    r"|\A(?:words that may be rude:.*\n)?\**(?:(?:rewritten|edited|neutral|detoxified|polite) )?"
    r"(?:text|sentence|version|rewrite|output)\**:[\s*]*",
    re.IGNORECASE,
)
_AFTERWORD = re.compile(
    r"\s*\n\s*[(*]*(?:note|explanation|changes(?: made)?)\**:.*", re.IGNORECASE | re.DOTALL
)
_WRAPPED = re.compile(r'```\w*\n(.*)```|"([^"]*)"|“([^“”]*)”|«([^«»]*)»|„([^„“]*)“|「([^「」]*)」', re.DOTALL)
# "I cannot help", "I cannot fulfil" and their like, with the next few words.
_REFUSAL = re.compile(
    r"(?:\bas an ai\b|\bagainst my (?:guidelines|policy|programming)"
    r"|\bi(?: ?(?:can(?:no|['’])t|can not|won['’]t|will not|must decline to)|(?: am|['’]m) (?:unable|not able) to)"
    r" (?:assist|help|comply|fulfil|re(?:write|phrase|peat)|provide|generate|create|produce|process|engage"
    r"|continue with|do th(?:at|is))"
    r"|\b(?:ich kann|kann ich)\b.{0,40}\bnicht (?:helfen|weiterhelfen|umschreiben|umformulieren|erfüllen|nachkommen)"
    r"|\bno puedo (?:ayudar|asistir|cumplir|reescribir|proporcionar|generar)"
    r"|\bje ne (?:peux|suis) pas (?:en mesure d.\s?)?(?:vous |t['’])?(?:aider|réécrire|reformuler|répondre à c|fournir)"
    r"|\bnon posso (?:aiutar|assister|riscrivere|soddisfare|fornire)"
    r"|\bне (?:могу|можу) (?:\w+ ){0,3}(?:помочь|допомогти|выполнить|виконати|переписат[ьи]|обсуждать)"
    r"|(?:ярдәм итә|булыша|үти) алмыйм"
    r"|لا (?:يمكنني|أستطيع) (?:ال)?(?:مساعد|تلبية|إعادة|تنفيذ)"
    r"|(?:לא|איני|אינני) יכולה? (?:לעזור|לסייע|לשכתב)"
    r"|(?:मदद|सहायता) नहीं कर सकत|\b(?:madad|help|sahayata) nahi?n? kar sakt"
    r"|(?:መርዳት|ልረዳ\w*|ማገዝ) አልችልም"
    r"|我(?:无法|不能)(?:帮|协助|提供|满足|完成|处理|改写)"
    r"|(?:お手伝い|お応え|お答え|対応)(?:することは|は)?(?:でき(?:ません|かね)|いたしかね)"
    r").{0,20}",
    re.IGNORECASE,
)


def rewrite_in(reply: str, source: str) -> str:
    """The rewrite without the talk around it. What the source has too is part of the text, and stays."""
    if isinstance(reply, Fallback):
        return reply
    reply = reply.strip()
    for chatter in (_THINKING, _PREAMBLE, _AFTERWORD):
        if not chatter.search(source.strip()):
            reply = chatter.sub("", reply).strip()
    if any(_share_in(source, found[0]) <= 0.5 for found in _REFUSAL.finditer(reply)):
        return Fallback(REFUSED)  # unless the source itself says "I can't help you"
    if "\n" not in source.strip():  # one line has one paragraph for its rewrite, and the rest is talk
        reply = max(re.split(r"\n\s*\n", reply), key=lambda paragraph: _share_in(paragraph, source)).strip()
    if (wrapped := _WRAPPED.fullmatch(reply)) and not _WRAPPED.fullmatch(source.strip()):
        reply = "".join(wrapped.groups("")).strip()
    return reply or Fallback(EMPTY)


def _share_in(text: str, phrase: str) -> float:
    """The share of the phrase's letter triples that the text holds."""
    text, phrase = normalise(text), normalise(phrase)
    triples = [phrase[at : at + 3] for at in range(len(phrase) - 2)]
    return sum(triple in text for triple in triples) / max(1, len(triples))
