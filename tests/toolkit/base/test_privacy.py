from typing import Any, Literal

import pytest
from pydantic import SecretStr

from toolkit import Public, Secret, Settings
from toolkit.base.privacy import (
    HIDDEN,
    WITHHELD,
    public,
    publishable,
    settings_digest,
    storable,
    without_secrets_of,
)


class Service(Settings):
    login: Secret[str] | None = "anna"


class Mine(Settings):
    phrase: Secret[str] = "open sesame"
    typed: SecretStr = SecretStr("hush")
    service: Service = Service()
    stop_token: Public[str] = "</s>"
    prompt: Public[str] = "/no_think and/or/not"
    tone: Literal["mild", "formal"] = "mild"
    model: str = "me/detox-token"
    remark: str = "for Anna"
    extra: dict[str, Any] = {"user": "anna"}
    max_tokens: int = 5


@pytest.mark.parametrize(
    "name",
    ["api_key", "api_key_2", "credentials", "auth", "accessToken", "X-API-KEY", "hftoken", "db_password_old"],
)
def test_a_name_that_says_secret_in_any_word_is_not_stored(name):
    assert storable({"table": [{name: "abc"}], name: ["abc"]}) == {"table": [{name: HIDDEN}], name: HIDDEN}


def test_names_that_only_look_secret_are_stored():
    settings = {"max_tokens": 5, "author": "Anna", "keyword": "rude", "monkey": "x", "use_auth": True}
    assert storable(settings) == settings


def test_a_secret_is_recognised_by_its_form_too():
    stored = storable(
        {"a": "https://anna:pw@example.org/v1?k=abc", "b": "hf_" + "a1" * 17, "c": "Bearer abc"}
    )
    assert stored == {"a": "https://example.org/v1", "b": HIDDEN, "c": HIDDEN}


def test_declared_secrets_are_hidden_and_still_tell_settings_apart():
    stored = storable(Mine())
    assert [stored["phrase"], stored["typed"], stored["service"]["login"]] == [HIDDEN] * 3
    assert stored["stop_token"] == "</s>"
    assert without_secrets_of(Mine(), "anna said hush") == f"{HIDDEN} said {HIDDEN}"
    assert len({settings_digest(one) for one in (Mine(), Mine(phrase="x"), Mine(typed="x"))}) == 3


@pytest.mark.parametrize("built_in", [False, True])
def test_text_from_the_user_is_published_only_where_it_is_known_to_be_fit(built_in):
    given = [(name,) for name in Mine.model_fields]
    shown = publishable(Mine(), given, built_in=built_in, models=["me/detox-token"])
    remark = "for Anna" if built_in else WITHHELD
    assert shown == storable(Mine()) | {"remark": remark, "extra": {"user": WITHHELD}}
    assert publishable(Mine(), [], built_in=built_in) == storable(Mine())


def test_paths_and_addresses_are_not_published():
    record = {
        "pairs": ["data/alice/pairs v2.tsv", "runs/alice/exp (2)/m", "/home/alice/m/", "C:\\Users\\alice\\m"],
        "signature": "mine|sta:/home/alice/my models/sta@12|fp32",
        "endpoint": "http://localhost:8000/v1",
    }
    assert public(record) == {
        "pairs": ["pairs v2.tsv", "m", "m", "m"],
        "signature": "mine|sta:sta@12|fp32",
        "endpoint": WITHHELD,
    }


def test_prompts_and_model_ids_are_never_altered():
    record = {
        "me/detox-token": "abc",
        "first_pass_model": "me/detox",
        "second_pass_prompt": "/no_think",
        "texts": ["/no_think", "Keep it / drop it / done", "The Bearer of news asks ?a=1", "me/api-key"],
        "instructions": {"en": "he/she/they", "de": "/think/no_think"},
    }
    assert public(record) == record
