import pytest

from toolkit.generation.text import _HIDDEN, CLOSE, OPEN, _restore


@pytest.mark.parametrize(
    ("source", "run", "output", "restored"),
    [
        ("你这个傻_今天怎么了", "屄", "你今天怎么了", "你今天怎么了"),
        ("我们吃_面条吧", "𰻝", "我们吃面条吧", "我们吃𰻝面条吧"),
        ("this is d_rned great", "^", "this is great", "this is great"),
        ("it is x_squared", "^", "it is xsquared", "it is x^squared"),
        (f"go away {OPEN}_{CLOSE} now", "🖕", "go away now", "go away now"),
        (f"go {OPEN}darn{CLOSE} away _ now", "🦙", "go away now", "go away 🦙 now"),
    ],
)
def test_hidden_characters_go_with_a_deleted_insult_and_stay_otherwise(source, run, output, restored):
    assert _restore(output, source.replace("_", _HIDDEN), [run]) == restored
