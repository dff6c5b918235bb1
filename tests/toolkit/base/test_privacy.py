from toolkit.base.privacy import public


def test_credentials_and_paths_go_and_prompts_stay():
    settings = {
        "extra": {"Authorization": "Bearer abc", "accessToken": "abc", "note": "Bearer abc"},
        "pairs": ["data/alice/pairs v2.tsv", "runs/alice/exp (2)/m"],
        "prompt": "Keep it / drop it / done",
        "max_tokens": 5,
    }
    assert public(settings) == settings | {"extra": {"note": ""}, "pairs": ["pairs v2.tsv", "m"]}
