import pytest

from toolkit import ToolkitError
from toolkit.task.languages import check_language, language


@pytest.mark.parametrize(
    ("written", "code"),
    [
        (" EN ", "en"),
        ("PT_br", "pt-BR"),
        ("por", "pt"),
        ("Portuguese", "pt"),
        ("hin", "hin"),
        ("rus_Cyrl", "ru"),
        ("tl", "tl"),
    ],
)
def test_a_language_has_one_code(written, code):
    assert check_language(written) == code


@pytest.mark.parametrize(
    ("code", "facts"),
    [
        ("pt-BR", ("Portuguese (Brazil)", "Latn", "por_Latn", "ltr")),
        ("fa", ("Persian", "Arab", "pes_Arab", "rtl")),
        ("ko", ("Korean", "Kore", "kor_Hang", "ltr")),
        ("cmn", ("Mandarin Chinese", "Hans", "zho_Hans", "ltr")),
        ("qaa", ("qaa", "Latn", "qaa_Latn", "ltr")),
        ("hin", ("Hinglish", "Latn", None, "ltr")),
    ],
)
def test_what_is_known_of_a_language(code, facts):
    assert language(code) == (code, *facts)


@pytest.mark.parametrize(
    ("typo", "meant"),
    [
        ("jp", "ja"),
        ("ua", "uk"),
        ("Portugese", "pt"),
        ("pt-XYZZY1234", "pt"),
        ("sl-Latn-IT-rozaj-biske", "sl"),
    ],
)
def test_a_likely_typo_gets_a_suggestion(typo, meant):
    with pytest.raises(ToolkitError, match=f"Did you mean '{meant}'"):
        check_language(typo)
