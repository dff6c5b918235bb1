from pathlib import Path

from toolkit.training.memo import Memo


def test_a_memo_survives_a_cut_off_line():
    Memo(Path("memo")).add(["a\u2028\n", ["b", "c"]], [1, 2])
    Path("memo").write_bytes(Path("memo").read_bytes()[:-3])
    assert Memo(Path("memo")).answers(["a\u2028\n", ["b", "c"]], lambda missing: [3] * len(missing)) == [1, 3]
    assert not Memo(Path("memo")).missing([["b", "c"]])
