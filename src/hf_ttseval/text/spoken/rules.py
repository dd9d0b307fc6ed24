"""Comparing a text with a transcript by the cheapest pair of their readings."""

from collections.abc import Callable
from functools import lru_cache
from importlib import metadata

from hf_ttseval.text import tables
from hf_ttseval.text.edits import Compared, Edits, compare_tokens, count_edits
from hf_ttseval.text.folds import fold_versions
from hf_ttseval.text.lattice import Lattice, Reading
from hf_ttseval.text.lattice_alignment import cheapest_alignment
from hf_ttseval.text.spoken import words
from hf_ttseval.text.spoken.english import read_english
from hf_ttseval.text.spoken.other import OtherLanguage
from hf_ttseval.text.tags import without_tags


class SpokenRules:
    def __init__(self, lang: str) -> None:
        self._lang, other = lang, None if lang == "en" else OtherLanguage(lang)
        self._read: Callable[[str], Reading] = other.read if other else read_english
        self._as_tokens: Callable[[str], list[str]] = other.as_tokens if other else words.as_tokens
        self._may_join: Callable[[list[str]], bool] = (lambda _: True) if other else words.may_join
        self.lattice = lru_cache(maxsize=8)(self._lattice)

    @property
    def versions(self) -> str:
        libraries = ("num2words", "whisper-normalizer") if self._lang == "en" else ("unicode-rbnf",)
        of_libraries = [f"{name}-{metadata.version(name)}" for name in libraries]
        return ",".join([f"tables-{tables.digest()}", *of_libraries, *fold_versions(self._lang)])

    def tokens(self, text: str) -> list[str]:
        """The usual reading."""
        return [edge.word for edge in self.lattice(text).usual()]

    def compare(self, text: str, transcript: str) -> Compared:
        """The lengths are those of the text's shortest reading, so that they never depend on what was heard."""
        target, heard = self.lattices(text, transcript)
        if target.is_one_reading and heard.is_one_reading:
            return compare_tokens(self.tokens(text), self.tokens(transcript))
        found = cheapest_alignment(target, heard)
        edits = Edits(target.shortest(lambda _: 1), found.substitutions, found.deletions, found.insertions)
        letters = count_edits("".join(found.target), "".join(found.heard))
        characters = Edits(target.shortest(len), letters.substitutions, letters.deletions, letters.insertions)
        return Compared(found.target, found.heard, edits, characters)

    def lattices(self, text: str, transcript: str) -> tuple[Lattice, Lattice]:
        """Each with its open compounds joined wherever the other writes them closed."""
        target, heard = self.lattice(text), self.lattice(transcript)
        our_words, their_words = ({edge.word for edge in each.edges} for each in (target, heard))
        return target.with_compounds(their_words, self._may_join), heard.with_compounds(our_words, self._may_join)

    def _lattice(self, text: str) -> Lattice:
        return Lattice.of(self._read(without_tags(text)), self._as_tokens)
