from pathlib import Path

import pytest

from toolkit import Row, Runtime, load_system
from toolkit.sources.records import DataRecord, fingerprint
from toolkit.system import Need
from toolkit.training import record

CARD = """
[settings]
model = "first"
helper = ""
words = ""
prompt = "plain"
training = {}
"""
CODE = """
from toolkit import Secret, Settings, System
from toolkit.handles import Model

class Named(Model):
    def load(self):
        return [self.source]

class MySettings(Settings):
    model: str
    helper: str
    words: str
    prompt: str
    training: dict
    login: Secret[str] = ""

class Mine(System):
    settings: MySettings
    main = Named("model", trained_as="main", must_train=True)
    helper = Named("helper", when=lambda system: system.settings.prompt != "alone")

    def submit(self, rows):
        return [row.text for row in rows]
"""
ROWS = [Row("Darn it!", "en"), Row("fine", "en")]


@pytest.fixture
def load():
    for name in ("mine", "first", "second"):
        Path(name).mkdir()
        Path(name, "config.json").write_text(f'{{"name": "{name}"}}')
    Path("mine/system.toml").write_text(CARD)
    Path("mine/system.py").write_text(CODE)
    runtime = Runtime("cpu")
    return lambda **settings: load_system("mine", settings=settings, runtime=runtime)


def train(system, **usage):
    record.save_tables(
        system.trained_dir / "main", {"weights.json": "{}"}, base="first", base_revision="0", settings={}, seed=0,
        data=[DataRecord(source="own.tsv", rows={"en": 1})], examples={}, seen=[fingerprint("darn it")],
        usage=usage, ranked_by=["some/judge"],
    )  # fmt: skip
    record.finish(system, ["main"], ["en"])


def test_only_the_models_in_use_are_needed(load):
    assert load().needs(["en"], False) == [Need("first")]
    assert load(helper="second").needs(["en"], False) == [Need("first"), Need("second")]
    assert load(helper="second", prompt="alone").needs(["en"], False) == [Need("first")]
    assert load(helper="second").needs(["en"], True) == [Need("first", training={})]


def test_the_bookkeeping_follows_a_training_of_the_same_object(load):
    system = load()
    assert system.provenance().untuned and system.has_seen(ROWS) == [False, False]
    assert system.main.loaded == ["first"]
    train(system, prompt="learnt")
    provenance = system.provenance()
    assert not provenance.untuned
    assert (provenance.trained_on[0]["source"], provenance.ranked_by) == ("own.tsv", ["some/judge"])
    assert system.has_seen(ROWS) == [True, False]
    assert system.main.loaded == [system.trained_dir / "main"]
    assert (system.main.settings.prompt, load(prompt="given").main.settings.prompt) == ("learnt", "given")
    assert load(model="second").main.source == "second"


def test_an_attached_file_is_used_and_removed_once_replaced(load):
    for content in ("old", "new"):
        Path("words.txt").write_text(content)
        system = load(words="words.txt")
        train(system, words=record.attach(system, "words"))
    Path("words.txt").unlink()
    assert Path(load().main.settings.words).read_text() == "new"
    assert len(list(system.trained_dir.glob("words-*"))) == 1


def test_a_loaded_model_is_taken_over_only_while_its_weights_are_the_same(load):
    earlier = load()
    model = earlier.main.loaded
    same, other, edited = load(prompt="other"), load(model="second"), load()
    earlier.runtime.models.clear()
    for system in (same, other):
        system.take_models_from(earlier)
    assert list(same.runtime.models) == ["first"]
    Path("first/config.json").write_text("{}")
    edited.take_models_from(earlier)
    assert [system.main.loaded is model for system in (same, other, edited)] == [True, False, False]


def test_a_setting_that_is_declared_secret_leaves_the_records(load):
    system = load(login="hunter2")
    train(system, login=system.settings.login, prompt="learnt")
    assert not any(b"hunter2" in file.read_bytes() for file in system.trained_dir.rglob("*.json"))
    assert (load().main.settings.login, load().main.settings.prompt) == ("", "learnt")
