"""What lies around audio without being audio: tags and padding."""

import re
import struct

_ID3 = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
_ID3V1_BYTES = 128
_APE_HEADER_BYTES = 32
_LYRICS_END = re.compile(rb"LYRICS(200|END)")
_STRAY_BYTES = 8  # a pad byte or a line ending
MAX_PADDING = 4096  # some writers fill their last block with zeros


def id3_end(data: bytes, at: int) -> int | None:
    """Where the ID3v2 tag at `at` ends, if there is one."""
    if not _ID3.match(data, at):
        return None
    size = sum(byte << 7 * place for place, byte in enumerate(reversed(data[at + 6 : at + 10])))
    has_footer = data[at + 5] & 0x10
    return at + size + (20 if has_footer else 10)


def tag_end(data: bytes, at: int) -> int | None:
    """Where the tag at `at` claims to end, if there is one. Taggers append these to files of any format."""
    if data.startswith(b"TAG", at):
        return at + _ID3V1_BYTES
    if data.startswith(b"APETAGEX", at) and at + _APE_HEADER_BYTES <= len(data):
        size, _, flags = struct.unpack_from("<III", data, at + 12)
        is_header = flags & 1 << 29
        return at + _APE_HEADER_BYTES + (size if is_header else 0)
    if data.startswith(b"LYRICSBEGIN", at) and (end := _LYRICS_END.search(data, at)):
        return end.end()
    return id3_end(data, at)


def skip_tags(data: bytes, at: int) -> int:
    """Where something other than tags follows; the end of `data` if only padding does."""
    while end := tag_end(data, at):
        at = end
    return len(data) if is_padding(data, at) else at


def is_padding(data: bytes, at: int) -> bool:
    """Whether all that is left from `at` is too little, or too blank, to be audio."""
    left = len(data) - at
    return left < _STRAY_BYTES or (left < MAX_PADDING and data.count(0, at) == left)
