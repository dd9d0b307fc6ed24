import pytest

from hf_ttseval.text.english import british_spellings
from hf_ttseval.text.folds import fold_script, fold_versions


@pytest.mark.parametrize(
    ("lang", "text", "folded"),
    [
        ("en", "Naïve Œuvre, ＰＤＦ: don’t  co\u00adop!", "naive oeuvre, pdf: don't  coop!"),
        ("en", "1½ + 2² ≠ ₨5, 3㎡, Acme™ ①5", "1½ + 2² ≠ ₨5, 3m², acme™ 1 5"),
        ("de", "MAẞE Maße Masse schön İzmir", "maße maße masse schön izmir"),
        ("tr", "IŞIK İzmir I\u0307zmir", "ışık izmir izmir"),
        ("hi", "२५ वहाँ हँसना हँस \u095b", "25 वहां हंसना हँस ज\u093c"),
        ("ja", "ｶﾞｽを買う", "ガスを買う"),
        ("zh", "他看著什麼顯著的", "他看着什么显著的"),
        ("zh", "他看着什么显著的", "他看着什么显著的"),
        ("ar", "إِلَى جميـــل ٣ علی", "إلى جميل 3 علي"),
        ("fa", "يك می\u200cروم", "یک میروم"),
        ("he", "שָׁלוֹם", "שלום"),
        ("yi", "אַ", "אַ"),
        ("ru", "Она\u0301 мой всё", "она мой всё"),
        ("uk", "її\u0301", "її"),
        ("mk", "ќе ѝ сѐ", "ќе ѝ сѐ"),
        ("vi", "Hoà khoẻ thuỷ quý hoàn hoặc", "hòa khỏe thủy quý hoàn hoặc"),
        ("ml", "അവന്\u200d", "അവൻ"),
        ("bn", "হঠাত্\u200d", "হঠাৎ"),
        ("uz", "o‘n o'n", "oʻn oʻn"),
    ],
)
def test_folds(lang, text, folded):
    assert fold_script(text, lang) == folded


def test_only_chinese_depends_on_a_library():
    assert fold_versions("yue")[0].startswith("opencc-1") and fold_versions("ja") == []


def test_a_spelling_keeps_its_inflection_and_needs_no_second_look_up():
    table = british_spellings()
    for ending in ("s", "ed", "ing", "ly"):
        assert [pair for pair in table.items() if pair[0].endswith(ending) != pair[1].endswith(ending)] == []
    assert not table.keys() & set(table.values()) and table["colour"] == "color" and "aeroplane" not in table
