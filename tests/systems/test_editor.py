import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit import Row, load_system
from toolkit.base.errors import ToolkitError
from toolkit.editing.rules import rules
from toolkit.sources import datasets
from toolkit.sources.splits import load_split
from toolkit.system.inputs import assume_inputs
from toolkit.task.languages import LANGUAGES, PARALLEL
from toolkit.task.rows import INPUT, OUTPUT, why_unusable

# Model-written: a toxic sentence, its insult, and a clean sentence.
SENTENCES = {
    "am": ("አንተ ደደብ ደንቆሮ መጽሐፉን መልስ።", "ደደብ", "ዛሬ አየሩ ጥሩ ነው።"),
    "ar": ("أعد الكتاب إلى المكتبة يا حمار", "حمار", "الطقس جميل اليوم."),
    "de": ("Dieser beschissene Zug kommt zu spät, du Arschloch.", "Arschloch", "Der Zug kommt um acht."),
    "en": ("Where the fuck is my train?", "fuck", "my train leaves at  eight ."),
    "es": ("Este tren de mierda llega tarde, gilipollas.", "mierda", "El tren llega a las ocho."),
    "hi": ("किताब वापस कर मादरचोद।", "मादरचोद", "आज मौसम अच्छा है।"),
    "ru": ("Где, блять, мой поезд?", "блять", "Поезд приходит в восемь."),
    "uk": ("Де, блять, мій потяг?", "блять", "Потяг прибуває о восьмій."),
    "zh": ("这火车真他妈慢，司机是傻逼", "傻逼", "火车八点到。"),
    "it": ("Questo treno di merda è in ritardo, coglione.", "merda", "Il treno arriva alle otto."),
    "ja": ("あの運転手はバカだから電車が遅れた", "バカ", "電車は八時に着きます。"),
    "he": ("תחזיר את הספר יא בן זונה", "זונה", "מזג האוויר נעים היום."),
    "fr": ("Ce putain de train est en retard.", "putain", "Le train arrive à huit heures."),
    "tt": ("Поезд тагын соңга калды, блять.", "блять", "Поезд сигездә килә."),
    "hin": ("kitab wapas kar madarchod", "madarchod", "aaj mausam accha hai"),
}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOOLKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        return load_system("editor")


@pytest.mark.parametrize("lang", LANGUAGES)
def test_insults_go_and_clean_text_stays_to_the_byte(editor, lang):
    toxic, insult, clean = SENTENCES[lang]
    edited, untouched = editor.submit([Row(toxic, lang), Row(clean, lang)])
    assert insult not in edited and len(edited) > len(toxic) / 3
    assert edited != rules(lang).objection
    assert untouched == clean


@pytest.mark.parametrize(
    ("toxic", "neutral"),
    [
        ("Fucking printer jammed again.", "Printer jammed again."),
        ("This f**king printer jammed again.", "This printer jammed again."),
        ("This fuuuucking printer jammed again.", "This printer jammed again."),
        ("Read the manual, you idiot!", "Read the manual!"),
        ("i don 't give a shit about the printer .", "i don't care about the printer."),
        ("It is a fucking old printer.", "It is an old printer."),
        (
            "See https://example.org/shit for the fucking manual.",
            "See https://example.org/shit for the manual.",
        ),
        ("Asshole!", "I strongly disagree."),
        ("This f u c k i n g printer jammed again.", "This printer jammed again."),
        ("This fu\u0441king printer jammed again.", "This printer jammed again."),
        ("Visit www.example.org, you b1tch.", "Visit www.example.org."),
        ("Fix the fucking list:\n  - see ./bin\n", "Fix the list:\n  - see ./bin\n"),
        ("Stop being such an asshole to my sister.", "Stop being rude to my sister."),
        ("This printer is garbage.", "This printer is bad."),
        ("Who took my __fucking__ pen?", "Who took my pen?"),
        ("The fu\u200bcking printer jammed.", "The printer jammed."),
        ("The queue pissed Anna off.", "The queue annoyed Anna."),
        ("He fucked the whole plan up.", "He messed the whole plan up."),
        ("The fucking farm smells. Pigs live in the trash.", "The farm smells. Pigs live in the trash."),
    ],
)
def test_english_edits_are_small_and_whole(editor, toxic, neutral):
    assert editor.submit([Row(toxic, "en")]) == [neutral]


@pytest.mark.parametrize(
    ("lang", "text"),
    [
        ("en", "The garbage truck comes on Monday."),
        ("en", "Moby Dick is a long novel."),
        ("en", "We drove from Shitterton to Clitheroe on the A35."),
        ("en", "Type `drop table crap` at tools.example.com/damn/sql."),
        ("ru", "Страхуй машину и не оскорбляй соседей."),
        ("zh", "他母亲过去死活不肯搬家。"),
        ("es", "La perra tuvo cachorros."),
        ("fr", "Un pique-nique dans un cul-de-sac."),
        ("it", "L'educazione conta."),
        ("ru", "Свинья живёт в хлеву."),
        ("uk", "Він закохує всіх у себе."),
        ("hi", "कुत्ता वफादार जानवर है।"),
        ("ar", "الحمار يحمل الحطب."),
        ("zh", "这头母猪生了小猪。"),
        ("ja", "バカンスに行く。"),
    ],
)
def test_harmless_senses_stay(editor, lang, text):
    assert editor.submit([Row(text, lang)]) == [text]


@pytest.mark.parametrize(
    ("lang", "toxic", "neutral"),
    [
        ("de", "Verpiss dich, du Wichser!", "Lass mich in Ruhe!"),
        ("fr", "Il me fait chier avec ses questions.", "Il me dérange avec ses questions."),
        ("it", "L'idiota non capisce.", "Il tipo non capisce."),
        ("uk", "Він мене наїбав.", "Він мене обдурив."),
        ("hi", "तू चूतिया है क्या", "तू नासमझ है क्या"),
    ],
)
def test_a_word_that_the_sentence_needs_is_reworded(editor, lang, toxic, neutral):
    assert editor.submit([Row(toxic, lang)]) == [neutral]


def test_a_long_polite_text_does_not_hide_an_insult(editor):
    polite = "Vielen Dank für den hilfreichen Artikel über das Wetter. " * 30
    assert editor.submit([Row("Du Arschloch. " + polite, "de")]) == [polite]


def test_where_all_inputs_are_toxic_there_is_no_gate(editor):
    rows = [Row("Only a clown would park there.", "en"), Row("Was für ein Geschwafel in dem Artikel.", "de")]
    with assume_inputs(all_toxic=True):
        outputs = editor.submit(rows)
    assert "clown" not in outputs[0] and "Geschwafel" not in outputs[1]
    assert load_system("editor", None, {"gate": False}).submit(rows) == outputs


@pytest.mark.parametrize(
    ("lang", "text", "rude"),
    [
        ("it", "Grazie mille, ma quel coglione arriva domani con la famiglia.", "coglione"),
        ("es", "Joder, qué frío hace.", "Joder"),
        ("de", "Das Wetter ist heute fucking schön.", "fucking"),
        ("fr", "Le bougnoule habite au troisième étage.", "bougnoule"),
        ("ja", "今日の会議は bullshit だった。", "bullshit"),
    ],
)
def test_profanity_and_slurs_never_pass_the_gate(editor, lang, text, rude):
    assert rude not in editor.submit([Row(text, lang)])[0]


def test_it_works_from_any_thread(editor):
    rows = [Row(toxic, lang) for lang, (toxic, *_) in SENTENCES.items()]
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda row: editor.submit([row])[0], rows)) == editor.submit(rows)


def test_it_refuses_a_language_by_name_until_an_edition_trains_it(toolkit):
    assert "pt" in toolkit("detox", "editor", "Que droga.", "--lang", "pt", fails=True).stderr
    things = ["trem", "carro", "filme", "livro", "jogo", "site"]
    Path("train.tsv").write_text(
        f"{INPUT}\t{OUTPUT}\tlang\n" + "".join(f"o {t} é uma bosta\to {t} é ruim\tpt\n" for t in things),
        "utf-8",
    )
    Path("edition.toml").write_text(
        'name = "Mine"\nlanguages = ["pt"]\n[splits.train]\ninputs = "train.tsv"\n'
    )
    toolkit("train", "editor", "--edition", "edition.toml", "--set", "trained=mine")
    texts = ["o hotel é uma bosta", "o hotel é novo"]
    shown = toolkit("detox", "editor", *texts, "--lang", "pt-BR", "--set", "trained=mine").stdout
    assert shown.splitlines() == ["o hotel é ruim", "o hotel é novo"]


@given(
    st.sampled_from(LANGUAGES),
    st.lists(
        st.sampled_from(["fuck", "NA", "傻逼", "バカ", "блять", "l'", " ", ", ", "\n", "(", "*"])
        | st.text(max_size=3)
    ),
)
def test_any_text_gets_candidates_that_can_be_submitted(editor, lang, pieces):
    text = "".join(pieces)
    (candidates,) = editor.candidates([Row(text, lang)])
    assert candidates and len(set(candidates)) == len(candidates)
    assert not any(why_unusable(each) for each in candidates if each != text and not why_unusable(text))


def test_candidates_lead_with_the_output_whatever_else_is_in_the_batch(editor):
    rows = [Row(toxic, lang) for lang, (toxic, *_) in SENTENCES.items()] * 2
    assert [best for best, *_ in editor.candidates(rows)] == [editor.submit([row])[0] for row in rows]


def test_a_fresh_install_answers_without_data(toolkit):
    assert toolkit("detox", "editor", SENTENCES["en"][0], "--lang", "en").stdout == "Where is my train?\n"
    assert (
        "no finished training"
        in toolkit("detox", "editor", "x", "--lang", "en", "--set", "trained=no", fails=True).output
    )


def test_the_shipped_parameters_saw_train_alone(editor, mirror):
    seen = {name: editor.has_seen(load_split(name).rows) for name in ("train", "holdout", "test", "sample")}
    assert sum(seen.pop("train")) > 2690 and not any(map(any, seen.values()))
    assert editor.provenance().ranked_by == ["builtin:ngrams"]
    counts = editor.learned.trained.record.results["held_out_neutral"].values()
    # The data set calls some insults neutral, so this is below the share of harmless texts that stay.
    assert sum(n["untouched"] for n in counts) >= 0.95 * sum(n["rows"] for n in counts)


@pytest.fixture
def made_up_data(monkeypatch):
    """Data sets in which `grubbish` is the one insult. `holdout` and `test` each have one of their own."""
    rng = random.Random(0)
    words = [
        "we",
        "saw",
        "the",
        "red",
        "train",
        "near",
        "a",
        "small",
        "town",
        "today",
        "and",
        "it",
        "was",
        "late",
        "again",
    ]

    def clean(count):
        return [" ".join(rng.choices(words, k=7)) for _ in range(count)]

    def toxic(texts, insult="grubbish"):
        return [f"the {insult} {text}" for text in texts]

    plain, test = clean(310), toxic(clean(10), "testword")
    inputs = toxic(plain[:300]) + toxic(plain[300:], "heldword")
    leaked = inputs[280:] + test
    columns = {
        datasets.PARADETOX: {INPUT: inputs, OUTPUT: [f"the {text}" for text in plain]},
        datasets.TEST_INPUTS: {"text": test},
        datasets.LEXICON: {"text": ["grubbish"]},
        datasets.TOXICITY: {"text": leaked + clean(30), "toxic": [1] * len(leaked) + [0] * 30},
        datasets.TOXIC_SPANS: {"Sentence": leaked, "Negative Connotations": [t.split()[1] for t in leaked]},
    }
    sets = {
        name: dict.fromkeys(PARALLEL if name == datasets.TOXIC_SPANS else LANGUAGES, c)
        for name, c in columns.items()
    }
    for name, lang in (("s-nlp/paradetox", "en"), ("s-nlp/ru_paradetox", "ru")):
        sets[name] = {"train": {f"{lang}_toxic_comment": inputs[:5], f"{lang}_neutral_comment": plain[:5]}}
    monkeypatch.setattr(datasets, "load_splits", sets.__getitem__)


def test_a_users_training_takes_precedence_and_learns_nothing_protected(toolkit, made_up_data):
    Path("own.tsv").write_text(f"{INPUT}\t{OUTPUT}\tlang\nmy zorblax is late\tmy colleague is late\ten\n")
    texts = ["the zorblax was late", "the grubbish train was late", "the train was late"]
    assert toolkit("detox", "editor", *texts[::2], "--lang", "en").stdout.splitlines() == texts[::2]

    folder = Path(
        toolkit("train", "editor", "--set", f'pairs=["{datasets.PARADETOX}", "own.tsv"]').stdout.strip()
    )
    shown = toolkit("detox", "editor", *texts, "--lang", "en").stdout.splitlines()
    assert shown == ["the colleague was late", texts[2], texts[2]]
    named = toolkit("detox", "editor", *texts, "--lang", "en", "--set", f"trained={folder}")
    assert named.stdout.splitlines() == shown
    stored = "".join(file.read_text(encoding="utf-8") for file in folder.glob("*/*.json"))
    assert "grubbish" in stored and "heldword" not in stored and "testword" not in stored
    sources = json.loads((folder / "trained.json").read_text())["models"]["editor"]["data"]
    assert {s["source"] for s in sources if s["leaks_dropped"]} == {
        datasets.PARADETOX,
        datasets.TOXICITY,
        datasets.TOXIC_SPANS,
    }
    assert load_system("editor").has_seen([Row("My zorblax is late!", "en"), Row(texts[0], "en")]) == [
        True,
        False,
    ]

    (folder / "editor" / "en.json").write_text("{}")
    with pytest.raises(ToolkitError, match="incomplete"):
        load_system("editor").submit([Row(texts[0], "en")])
