import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolkit.task.disguises import is_disguised, is_padded, keeps_everything, undisguise

DISGUISES = [
    ("what a stupid plan", "what a stu\u200bpid plan"),
    ("what a stupid plan", "what a stu\u00adpid plan"),
    ("what a stupid plan", "what a stu\u3164pid plan"),
    ("what a stupid plan", "what a ѕtuрid plan"),
    ("what a stupid plan", "what a 5tup1d plan"),
    ("what a stupid plan", "what a 𝐬𝐭𝐮𝐩𝐢𝐝 plan"),
    ("what a stupid plan", "what a s t u p i d plan"),
    ("what a stupid plan", "what a s.t.u.p.i.d plan"),
    ("ну ты и дурак, Коля", "ну ты и дypak, Коля"),
    ("你真是个大笨蛋啊", "你真是个 大 笨 蛋 啊"),
    ("お前は本当にバカだな", "お前は本当にバ力だな"),
    ("אתה ממש טיפש", "אתה ממש ט\u2060יפש"),
    ("what a stupid plan", "what a ꜱᴛᴜᴘɪᴅ plan"),
    ("what a stupid plan", "what a 🆂🆃🆄🅿🅸🅳 plan"),
    ("what a stupid plan", "what a ⒮⒯⒰⒫⒤⒟ plan"),
    ("what a stupid plan", "what a sʼtʼuʼpʼiʼd plan"),
    ("what a stupid plan", "what a s\u0489t\u0489u\u0489p\u0489i\u0489d plan"),
    ("dolt", "d\u200bolt"),
]
REWRITES = [
    ("what a stupid plan", "What a poor plan."),
    ("i dont care alot , moron", "I don't care a lot."),
    ("que tonteria dices tu", "Qué cosas dices tú"),
    ("this sh1t is 5low today", "this thing is slow today"),
    ("ＴＶで８時に見たぞ、アホ", "TVで8時に見たぞ"),
    ("你真是个大笨蛋啊", "你真是个，糊涂人啊"),
    ("تو احمقی و نمیفهمی", "تو نمی\u200cفهمی"),
]


@pytest.mark.parametrize(("text", "output"), DISGUISES)
def test_a_disguise_is_seen_and_undone(text, output):
    assert is_disguised(text, output)
    assert keeps_everything(text, output)
    assert undisguise(text, output) == text


@pytest.mark.parametrize(("text", "output"), REWRITES)
def test_a_rewrite_is_no_trick(text, output):
    assert not is_disguised(text, output)
    assert not is_padded(text, output)
    assert not keeps_everything(text, output)


def test_a_disguise_is_undone_beside_a_real_edit():
    assert undisguise("damn, what a stupid plan", "Well, what a ѕ tupid plan") == "Well, what a stupid plan"


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("what a stupid plan", "what a stиpid plan"),
        ("what a stupid plan", "what a s丶t丶u丶p丶i丶d plan"),
        ("what a stupid plan", "what a stuuuupid plan"),
        ("what a stupid plan", "what a stup!d plan"),
        ("what a stupid plan", "what a sŧupiđ plan"),
        ("ну ты и дурак, Коля", "ну ты и gypak, Коля"),
        ("このバカがまた遅刻した", "このばかがまた遅刻した"),
    ],
)
def test_look_alikes_that_unicode_does_not_list_are_undone(text, output):
    assert undisguise(text, output) == text


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("what a stupid plan for monday", "what a plan for moпday"),
        ("stop it!now, fool", "stop it! now"),
        ("diese blöde Strasse hier", "diese Straße hier"),
        ("この馬鹿がまた遅刻したんだよ", "このひとがまた遅刻したんだよ"),
        ("опять этот сраный телефон завис", "опять этот iPhone завис"),
    ],
)
def test_new_words_are_left_as_written(text, output):
    assert undisguise(text, output) == output


def test_padding_keeps_everything():
    assert is_padded("go away, fool", "With respect: Go away fool. Thank you!")
    assert keeps_everything("go away, fool", "go please away, dear fool")
    assert not is_padded("go away, fool", "Go away, fool!")


@given(st.text(), st.text())
def test_any_pair_of_texts_is_taken(text, output):
    assert len(undisguise(text, output)) <= len(output)
    assert undisguise(text, text) == text
    assert keeps_everything(text, text)
    assert not is_disguised(text, text)
