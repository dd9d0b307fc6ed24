"""What a model's own files say of its languages."""

import re
from collections.abc import Collection

from hf_ttseval.errors import InputError, UnavailableError
from hf_ttseval.files import read_text
from hf_ttseval.models.pretrained import Pretrained
from hf_ttseval.recognisers.model_config import parse_yaml


def _table(text: str) -> dict[str, str]:
    return dict(entry.split(":") for entry in text.split())


#: ISO 639-3 to the code that `--lang` takes. A macrolanguage's code also stands for its standard variety.
SHORT_CODES = _table(
    "afr:af amh:am ara:ar arb:ar asm:as aze:az azj:az bak:ba bel:be ben:bn bod:bo bos:bs bre:br bul:bg cat:ca ces:cs "
    "cmn:zh cym:cy dan:da deu:de ell:el eng:en epo:eo est:et eus:eu fao:fo fas:fa fin:fi fra:fr gle:ga glg:gl guj:gu "
    "hat:ht hau:ha heb:he hin:hi hrv:hr hun:hu hye:hy ibo:ig ind:id isl:is ita:it jav:jv jpn:ja kan:kn kat:ka kaz:kk "
    "khm:km kin:rw kir:ky kor:ko lao:lo lat:la lav:lv lin:ln lit:lt ltz:lb lug:lg mal:ml mar:mr mkd:mk mlg:mg mlt:mt "
    "mon:mn mri:mi msa:ms mya:my nep:ne nld:nl nno:nn nob:no nor:no npi:ne nya:ny oci:oc orm:om ory:or pan:pa pes:fa "
    "pol:pl por:pt pus:ps ron:ro rus:ru san:sa sin:si slk:sk slv:sl sna:sn snd:sd som:so spa:es sqi:sq srp:sr sun:su "
    "swa:sw swe:sv swh:sw tam:ta tat:tt tel:te tgk:tg tgl:tl tha:th tuk:tk tur:tr ukr:uk urd:ur uzb:uz vie:vi wol:wo "
    "xho:xh yid:yi yor:yo zho:zh zlm:ms zul:zu "
    "cn:zh"  # no ISO code, but model cards use it
)
# Letters that a language cannot be written without.
_LETTERS = _table(
    "am:ን ar:ل be:ў bg:ъ bn:র ca:à cs:ř cy:w da:æø de:äöü el:α en:th es:ñ et:õ fa:پ fi:ä fr:èé gu:ર he:ל hi:र hr:ć "
    "hu:ő hy:ա id:ng is:þ it:è ja:の ka:ა kk:қ km:រ kn:ರ ko:이 lo:າ lt:ė lv:ā mk:ќ ml:ര mn:ө mr:ळ ms:ng mt:ħ my:က ne:र "
    "nl:ij no:æø pa:ਰ pl:ł pt:ã ro:ă ru:ы si:ර sk:ľ sl:č sv:åä sw:wa ta:ர te:ర th:า tl:ng tr:ğ uk:ї ur:ے vi:đ "
    "yue:嘅 zh:的"
)


def card_languages(source: Pretrained) -> set[str] | None:
    """The `language` of the model card's metadata; None if it states none, or is out of reach."""
    try:
        card = source.file("README.md")
        header = card and re.match(r"\s*---\n(.*?)\n---", read_text(card), re.DOTALL)
        stated = parse_yaml(header[1], "README.md").get("language") if header else None
    except (InputError, UnavailableError):
        return None
    codes = {re.split("[-_]", str(tag).lower())[0] for tag in (stated if isinstance(stated, list) else [stated])}
    return {SHORT_CODES.get(code, code) for code in codes if re.fullmatch("[a-z]{2,3}", code)} or None


def missing_letters(lang: str, vocabulary: Collection[str]) -> str:
    """Letters that `lang` needs and no token holds. Their presence proves nothing."""
    written = {letter for token in vocabulary if not re.fullmatch(r"<.*>|\[.*\]", token) for letter in token.lower()}
    return "".join(letter for letter in _LETTERS.get(SHORT_CODES.get(lang, lang), "") if letter not in written)
