"""Languages by their BCP 47 codes. The task's 15 are listed here, and `langcodes` describes all others."""

from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

from toolkit.base.errors import ToolkitError


class Language(NamedTuple):
    code: str
    name: str  # in English
    script: str  # its ISO 15924 code, such as Latn
    nllb: str | None  # what NLLB would call it; only a model's tokenizer can tell whether it has the language
    direction: str = "ltr"

    @property
    def base(self) -> str:
        """The code without a region or script, so that what was made for `pt` can serve `pt-BR`."""
        return self.code.partition("-")[0]


# Listing these spares most commands the time that `langcodes` takes to load its data.
_TASK_LANGUAGES = {
    language.code: language
    for language in (
        Language("am", "Amharic", "Ethi", "amh_Ethi"),
        Language("ar", "Arabic", "Arab", "arb_Arab", "rtl"),
        Language("de", "German", "Latn", "deu_Latn"),
        Language("en", "English", "Latn", "eng_Latn"),
        Language("es", "Spanish", "Latn", "spa_Latn"),
        Language("hi", "Hindi", "Deva", "hin_Deva"),
        Language("ru", "Russian", "Cyrl", "rus_Cyrl"),
        Language("uk", "Ukrainian", "Cyrl", "ukr_Cyrl"),
        Language("zh", "Chinese", "Hans", "zho_Hans"),
        Language("it", "Italian", "Latn", "ita_Latn"),
        Language("ja", "Japanese", "Jpan", "jpn_Jpan"),
        Language("he", "Hebrew", "Hebr", "heb_Hebr", "rtl"),
        Language("fr", "French", "Latn", "fra_Latn"),
        Language("tt", "Tatar", "Cyrl", "tat_Cyrl"),
        # The task's own use of the code. ISO 639 gives it to Hindi.
        Language("hin", "Hinglish", "Latn", None),
    )
}
_CODES_BY_NAME = {language.name.lower(): language.code for language in _TASK_LANGUAGES.values()}

# The languages of the textdetox data sets, and those of them that have public pairs.
LANGUAGES = tuple(_TASK_LANGUAGES)
PARALLEL = LANGUAGES[:9]
NON_PARALLEL = LANGUAGES[9:]

# The letters of the scripts that put no spaces between words, for a character class of `regex`.
UNSPACED_LETTERS = r"\p{Han}\p{Hiragana}\p{Katakana}ー\u3099\u309a\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"

# Where a code covers several languages, NLLB names one of them.
_NLLB_MEMBERS = {
    "ar": "arb", "ay": "ayr", "az": "azj", "din": "dik", "fa": "pes", "ff": "fuv", "fil": "tgl", "kr": "knc",
    "ku": "kmr", "lv": "lvs", "mg": "plt", "mn": "khk", "ms": "zsm", "ne": "npi", "no": "nob", "om": "gaz",
    "or": "ory", "ps": "pbt", "qu": "quy", "sq": "als", "sw": "swh", "uz": "uzn", "yi": "ydd", "cmn": "zho",
}  # fmt: skip
_LONGEST_NAME = 60
_LONGEST_CODE = 20  # what stored row scores have room for


@cache
def language_code(written: str) -> str | None:
    """The usual code for a code or an English name in any case, or None if it is no language's.

    `PT_br` gives `pt-BR`, and both `por` and `Portuguese` give `pt`.
    """
    key = written.strip().lower()
    if key in _TASK_LANGUAGES:
        return key
    if key in _CODES_BY_NAME:
        return _CODES_BY_NAME[key]
    if not key.isascii() or not key[:2].isalpha() or len(key) > _LONGEST_NAME:
        return None
    # Two letters are meant as a code, though a few languages have names as short.
    return _registered_code(key) or (_code_of_name(key) if len(key) > 2 else None)


def check_language(written: str, where: str = "") -> str:
    """`language_code`, but what is no language is an error, with a suggestion. `where` opens its message."""
    if code := language_code(written):
        return code
    guess = _guess(written.strip().lower()[:_LONGEST_NAME])
    suggestion = f" Did you mean {guess!r} ({language(guess).name})?" if guess else ""
    message = f"Unknown language {written[:40]!r}.{suggestion} Use a code such as en, pt or pt-BR."
    raise ToolkitError(f"{where}: {message}" if where else message)


@cache
def language(written: str) -> Language:
    """What is known of a language."""
    code = check_language(written)
    if code in _TASK_LANGUAGES:
        return _TASK_LANGUAGES[code]

    import langcodes
    from fontTools.unicodedata import script_horizontal_direction

    tag = langcodes.Language.get(code, normalize=False)
    if tag.language == "hin":
        return _TASK_LANGUAGES["hin"]._replace(code=code)
    script = tag.maximize().script or "Latn"
    nllb_script = "Hang" if script == "Kore" else script
    nllb = f"{_NLLB_MEMBERS.get(tag.language or '') or tag.to_alpha3()}_{nllb_script}"
    name = tag.display_name()
    if name.startswith("Unknown language"):  # such as qaa to qtz, which are kept for private use
        name = code
    return Language(code, name, script, nllb, script_horizontal_direction(script, "LTR").lower())


def is_covered(lang: str, listed: Collection[str]) -> bool:
    """Whether a list of languages takes this one. An empty list takes any, and `pt` takes `pt-BR` too."""
    return not listed or lang in listed or lang.partition("-")[0] in listed


def _registered_code(key: str) -> str | None:
    import langcodes

    if len(key) > _LONGEST_CODE or not langcodes.tag_is_valid(key):
        return None
    # A two-letter code stays as it is written, though the library would replace `tl` with `fil`.
    tag = langcodes.Language.get(key, normalize=len(key.replace("_", "-").partition("-")[0]) > 2)
    if not tag.language:
        return None
    return tag.simplify_script().to_tag() if "_" in key else tag.to_tag()


def _code_of_name(name: str) -> str | None:
    import langcodes

    with suppress(LookupError):
        tag = langcodes.find(name, "en")
        # The search also accepts a text that merely starts with a language's name.
        if name in (tag.display_name().lower(), tag.language_name().lower()):
            return tag.to_tag()
    return None


def _guess(key: str) -> str | None:
    """The language that was probably meant: that of a country's code such as `jp`, or one spelled alike."""
    import langcodes

    if len(key) == 2 and (country := f"und-{key.upper()}") in langcodes.data_dicts.LIKELY_SUBTAGS:
        return langcodes.Language.get(country).maximize().language
    if base := language_code(key.replace("_", "-").partition("-")[0]):
        return base
    two_letter_codes = (code for code in langcodes.data_dicts.LANGUAGE_ALPHA3 if len(code) == 2)
    names = {langcodes.Language.get(code).display_name().lower(): code for code in two_letter_codes}
    spellings = names | _CODES_BY_NAME | {code: code for code in LANGUAGES}
    matches = get_close_matches(key, spellings, n=1, cutoff=0.75)
    return spellings[matches[0]] if matches else None
