"""Language codes, and texts that are not in the language that they are scored in."""

import subprocess
import sys
import unicodedata

import pytest
from support.shared import shared_path

from hf_ttseval import InputError
from hf_ttseval.lists.case import Case
from hf_ttseval.lists.language import language_code, list_language
from hf_ttseval.lists.load import load_list
from hf_ttseval.recognisers.whisper.languages import LARGE_V3_LANGUAGES

SPELLINGS = {
    "en": "en EN eng English en-US en_GB.UTF-8",
    "de": "deu ger German de-CH de_DE.UTF-8",
    "zh": "zho cmn Chinese Mandarin zh_Hant zh-HK zh-CHS zh-cmn-Hans chinese-simplified",
    "yue": "yue zh-yue zh-Hant-yue yue-HK Cantonese",
    "ja": "jpn",
    "th": "tha",
    "pt": "pt-BR pt-BRA",
    "no": "no nb nob nb-NO Norwegian",
    "nn": "nno no-nyn",
    "jw": "jw jv jav",
    "tl": "tl fil tgl Filipino",
    "he": "iw heb",
    "ar": "arb ar-EG",
    "arz": "arz ar-arz",
    "ms": "zlm zsm",
    "tw": "tw twi",
}
SENTENCES = {
    "de": ["Mein Bruder wohnt in Hamburg.", "Bitte mach das Fenster zu.", "Der Kaffee ist schon kalt."],
    "fr": ["Mon frère habite à Lyon.", "Ferme la fenêtre, s'il te plaît.", "Le café est déjà froid."],
    "es": ["Mi hermano vive en Sevilla.", "Cierra la ventana, por favor.", "El café ya está frío."],
    "it": ["Mio fratello vive a Torino.", "Chiudi la finestra, per favore.", "Il caffè è già freddo."],
    "nl": ["Mijn broer woont in Utrecht.", "Doe het raam even dicht.", "De koffie is al koud."],
    "pt": ["Meu irmão mora no Porto.", "Feche a janela, por favor.", "O café já está frio."],
    "pl": ["Mój brat mieszka w Krakowie.", "Zamknij okno, proszę.", "Kawa jest już zimna."],
    "tr": ["Kardeşim İzmir'de yaşıyor.", "Lütfen pencereyi kapat.", "Kahve çoktan soğudu."],
    "id": ["Kakak saya tinggal di Bandung.", "Tolong tutup jendelanya.", "Kopinya sudah dingin."],
    "vi": ["Anh trai tôi sống ở Huế.", "Làm ơn đóng cửa sổ lại.", "Cà phê đã nguội rồi."],
    "ru": ["Мой брат живёт в Казани.", "Закрой окно, пожалуйста.", "Кофе уже остыл."],
    "zh": ["我哥哥住在成都。", "请把窗户关上。", "咖啡已经凉了。"],
}
ENGLISH = ["My brother lives in Leeds.", "Please shut the window.", "The coffee has gone cold."]


def cases(texts, lang=None):
    return [Case(f"{lang}{index}", text, lang=lang) for index, text in enumerate(texts)]


@pytest.mark.parametrize("code", SPELLINGS)
def test_every_spelling_gives_the_one_code(code):
    assert {language_code(written) for written in SPELLINGS[code].split()} == {code}


def test_whispers_codes_are_ours_so_that_signatures_hold():
    assert [code for code in LARGE_V3_LANGUAGES if {language_code(code), language_code(f"{code}_XX")} != {code}] == []


@pytest.mark.parametrize("written", ["", "xx", "jp", "und", "mul", "zxx", "qaa", "auto", "male", "en+de", "x-a", "12"])
def test_what_is_no_language_is_refused(written):
    with pytest.raises(InputError, match="Unknown language"):
        language_code(written)


@pytest.mark.parametrize("lang", SENTENCES)
def test_three_foreign_sentences_stop_the_run_until_their_language_is_named(lang, caplog):
    with pytest.raises(InputError, match=rf"not English \(they look like \w+\).* --lang {lang}\."):
        list_language(cases(SENTENCES[lang]))
    assert list_language(cases(SENTENCES[lang]), lang) == lang and not caplog.records


@pytest.mark.parametrize(
    "texts",
    [
        ["Der Zug nach Berlin fährt heute eine Stunde später ab."],
        [text.upper() for text in SENTENCES["de"]],
        [unicodedata.normalize("NFD", text) for text in SENTENCES["vi"]],
        [f"{text}\x00\x85\ud800" for text in SENTENCES["fr"]],
        ENGLISH * 70 + SENTENCES["de"] * 400,
        ["你好"],
    ],
)
def test_foreign_text_stops_the_run_in_any_form(texts):
    with pytest.raises(InputError, match="not English"):
        list_language(cases(texts))


@pytest.mark.parametrize(
    "texts",
    [
        [],
        ["", "42", "a b", "x", "Hi.", "one two three four"],
        [f"case {index}" for index in range(50)],
        ["schadenfreude", "croissant", "kindergarten", "zeitgeist", "doppelgänger", "wanderlust"],
        ["Ludwig van Beethoven", "Johann Wolfgang von Goethe", "Friedrich der Große", "Walther von der Vogelweide"],
        ["She sells sea shells.", "Red lorry, yellow lorry.", "Fuzzy Wuzzy was a bear."],
        ["Lorem ipsum dolor sit amet, consectetur adipiscing elit."],
        ENGLISH * 2 + SENTENCES["fr"],
        ["Hi.", "Yes.", "Thank you.", "Stop.", *SENTENCES["de"]],
        ["Hi.", "Yes.", SENTENCES["ru"][0]],
    ],
)
def test_english_is_never_stopped(texts):
    assert list_language(cases(texts)) == "en"


@pytest.mark.parametrize("name", ["seedtts_en_meta.lst", "librispeech_pc_test_clean_cross_sentence.lst"])
def test_no_stretch_of_a_real_english_list_is_stopped(name):
    real = load_list(shared_path(f"data/lists/{name}")).cases
    stretches = (real[start : start + length] for length in range(1, 6) for start in range(len(real)))
    assert {list_language(stretch) for stretch in stretches} == {"en"}


@pytest.mark.parametrize(
    ("texts", "lang", "finding"),
    [
        (SENTENCES["de"], "en", "are not English (they look like German)"),
        (SENTENCES["de"], "fr", "are not French (they look like German)"),
        (SENTENCES["zh"], "de", "are not German (they look like Chinese)"),
        (SENTENCES["ru"], "yue", "(they look like Russian)"),
        (ENGLISH, "zh", "are not Chinese (they look like English)"),
    ],
)
def test_a_language_that_is_named_but_plainly_wrong_is_warned_of_once(texts, lang, finding, caplog):
    for listed, chosen in ((cases(texts), lang), (cases(texts, lang), None)):
        caplog.clear()
        assert list_language(listed, chosen) == lang
        assert len(caplog.records) == 1 and finding in caplog.text


@pytest.mark.parametrize(
    ("texts", "lang"),
    [
        (SENTENCES["zh"], "yue"),
        (SENTENCES["de"], "gsw"),
        (SENTENCES["id"], "ms"),
        (["我用iPhone和MacBook Pro"], "zh"),
        (["Danas je lepo vreme i idemo u park da se igramo."], "sr"),
        (["We gaan morgen naar de film."], "nl"),
    ],
)
def test_a_neighbour_or_a_second_script_is_not_warned_of(texts, lang, caplog):
    assert list_language(cases(texts, lang)) == lang and not caplog.records


def test_a_mixed_list_is_checked_language_by_language(caplog):
    mixed = cases(ENGLISH, "en-US") + cases(SENTENCES["de"], "deu")
    assert list_language(mixed) == "de+en" and not caplog.records
    assert list_language(mixed + cases(SENTENCES["ru"], "fr")) == "de+en+fr"
    assert len(caplog.records) == 1 and "scored as 'fr'" in caplog.text and "'de'" not in caplog.text


def test_an_english_list_loads_no_language_tables():
    script = (
        "import sys; from hf_ttseval.lists.language import Case, list_language; assert 'pycld2' not in sys.modules;"
        f"list_language([Case('a', {ENGLISH[0]!r})]); assert 'langcodes' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
