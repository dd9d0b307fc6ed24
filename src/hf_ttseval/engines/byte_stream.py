"""Decoding audio from bytes that arrive in pieces of any size: raw PCM, WAV, or a whole file of another format."""

import io
import re
import struct
from collections.abc import Mapping
from typing import Any

import numpy as np
import soundfile

from hf_ttseval.audio import Clip
from hf_ttseval.audio.containers import wav
from hf_ttseval.audio.containers.common import UNKNOWN_SIZE_FROM
from hf_ttseval.audio.encoded import NotAudio, read_encoded
from hf_ttseval.audio.limits import MAX_BYTES
from hf_ttseval.core.errors import AudioError
from hf_ttseval.engines.base import Chunk, CompressedFile, EngineError, EngineMisconfigured, engine_option
from hf_ttseval.engines.raw_audio import S16LE, Encoding, check_byte_order, stated_encoding
from hf_ttseval.engines.server_errors import quote

# A WAV format tag and bits per sample, and soundfile's name for them.
_SUBTYPES = {(1, 8): "PCM_U8", (1, 16): "PCM_16", (1, 24): "PCM_24", (1, 32): "PCM_32", (3, 32): "FLOAT"}
_SUBTYPES |= {(3, 64): "DOUBLE", (6, 8): "ALAW", (7, 8): "ULAW"}
_EXTENSIBLE = 0xFFFE
_MAGIC_BYTES = 12
_TAG_HEADER_BYTES = 33  # the longest, after a pad byte
_HEADER_BEGUN = re.compile(rb"R(I(F(F(.{0,3}|.{4}(W(AV?)?)?))?)?)?\Z", re.DOTALL)
# Files that no raw samples begin like, for a server that ignores the format asked for.
_OTHER_FILE = re.compile(rb"fLaC|OggS|ID3[\x02-\x04]\x00|RF64|FORM|caff|....ftyp", re.DOTALL)


def decode_chunk(data: bytes) -> Chunk:
    """Decode a whole audio file, in the same way as for scoring."""
    encoded = read_encoded(Clip(data=data))
    return Chunk(encoded.samples(), encoded.rate)


def _stated_count(stated: Any, what: str) -> int | None:
    """A rate or a channel count that a server stated, as an integer."""
    if stated and not re.fullmatch(r"\d{1,7}(\.0*)?", str(stated).strip(), re.ASCII):
        raise EngineError(f"the server states the {what} {quote(stated)!r}, which is not a whole number")
    return int(float(stated)) if stated else None


class ByteStream:
    """An incremental decoder: call `feed` with each read, then `finish`. Several WAV files may follow one another.

    Args:
        raw: Whether bytes without a header are samples, rather than a file to decode at the end.
        rate: The sampling rate of raw samples.
        channels: The number of channels of raw samples.
        encoding: The encoding that the user chose. Without one, `describe` sets it, or it is signed 16-bit.
    """

    def __init__(self, raw: bool, rate: int | None = None, channels: int = 1, encoding: Encoding | None = None) -> None:
        self.raw, self.rate, self.channels = raw, rate, channels
        self._user_encoding, self.encoding = encoding, encoding or S16LE
        self._encoding_error: EngineError | None = None
        self._bytes_to_check_order = bytearray()
        self._buffer = bytearray()
        # The bytes of samples that are still due: None if that is unknown, and 0 where a header may come next.
        self._bytes_due: int | None = 0
        self._received = 0
        self._seen_wav = self._finished = False
        self._decode_at_end = False  # set for a format that can be decoded only once all its bytes have arrived

    def describe(self, fields: Mapping[str, Any], media_subtype: str = "") -> None:
        """Apply the format that a reply states for its raw samples. A WAV header takes precedence."""
        if self._seen_wav:
            return
        encoding = None
        try:
            encoding = self._user_encoding or stated_encoding(fields, media_subtype)
        except EngineError as error:
            self._encoding_error = error  # it matters only if raw samples follow
        rate = next(filter(None, map(fields.get, ("sample_rate", "sampling_rate", "samplerate"))), None)
        self.rate = _stated_count(rate or self.rate or (encoding and encoding.rate), "sampling rate")
        self.channels = (
            _stated_count(fields.get("channels") or fields.get("num_channels"), "channel count") or self.channels
        )
        self.encoding, self.raw = encoding or self.encoding, self.raw or bool(encoding)

    def for_part(self, raw: bool) -> "ByteStream":
        """A stream for a part of the reply that is a file of its own."""
        part = ByteStream(raw, self.rate, self.channels, self._user_encoding)
        part.encoding, part._encoding_error = self.encoding, self._encoding_error
        return part

    def feed(self, data: bytes) -> list[Chunk]:
        """Decode the frames that `data` completes. A header or part of a sample gives no chunk."""
        self._received += len(data)
        if self._received > MAX_BYTES:
            raise EngineError(f"the reply ran past the limit of {MAX_BYTES // 2**20} MB")
        self._buffer += data
        chunks = []
        while not self._decode_at_end and (self._bytes_due != 0 or self._start_samples()):
            following = wav.MAGIC.search(self._buffer)
            if following and self._bytes_due is None:
                self._bytes_due = following.start()
            elif following and following.start() < (self._bytes_due or 0):
                raise EngineError("a WAV began before the one before it had the samples that its header counts")
            elif chunk := self._take_frames():
                chunks.append(chunk)
            else:
                break
        return chunks

    def finish(self) -> list[Chunk]:
        """Decode the remaining bytes. Raises `EngineError` if the audio is incomplete."""
        self._finished = True
        chunks = self.feed(b"")
        if self._decode_at_end:
            return [*chunks, self._decode_whole_file()]
        if self._bytes_due and self._bytes_due > len(self._buffer):
            raise EngineError(f"the audio ended {self._bytes_due - len(self._buffer)} bytes short of its WAV header")
        if self._buffer.startswith(b"RIFF"):
            raise EngineError("the audio ended inside a WAV header")
        if self._buffer:
            raise EngineError("the audio ended in the middle of a sample")
        if self._bytes_to_check_order:
            check_byte_order(bytes(self._bytes_to_check_order), self.encoding)
        return chunks

    def _decode_whole_file(self) -> Chunk:
        try:
            chunk = decode_chunk(bytes(self._buffer))
            return CompressedFile(chunk.samples, chunk.rate)
        except NotAudio:
            raise self._encoding_error or EngineError(
                f"the reply is not audio in a supported format; it begins {bytes(self._buffer[:40])!r}. "
                f"If it is raw PCM, give {engine_option('sample_rate', 'HZ')}"
            ) from None
        except AudioError as error:
            raise EngineError(f"the reply cannot be used: {error}") from None

    def _start_samples(self) -> bool:
        """Read any header at the start of the buffer. Returns whether samples follow."""
        if not self._buffer or (len(self._buffer) < _MAGIC_BYTES and not self._finished):
            return False
        if self._seen_wav and not self._buffer.startswith(b"RIFF"):
            return self._skip_trailers()
        if self._buffer.startswith(b"RIFF"):
            return self._read_header()
        self._decode_at_end = not self.raw or bool(self._encoding_error or _OTHER_FILE.match(self._buffer))
        self._bytes_due = None
        return not self._decode_at_end

    def _skip_trailers(self) -> bool:
        """Skip the tags after a WAV's samples. Returns whether samples follow, of this WAV or of another."""
        header = wav.MAGIC.search(self._buffer)
        data = bytes(self._buffer[: header.end() if header else None])
        if not self._finished and not header:
            may_be_tag = len(data) < _TAG_HEADER_BYTES or wav.trailer_end(data, 0) or wav.trailer_end(data, 1)
            if may_be_tag or wav.next_wav(data, 0) is not None:
                return False
        if (following := wav.next_wav(data, 0)) is None:
            self._bytes_due = None
            return True
        if following == len(data) and not self._finished:
            return False
        del self._buffer[:following]
        return self._start_samples()

    def _read_header(self) -> bool:
        if (header := wav.read_header(self._buffer)) is None:
            return False
        if len(header.layout) < 16:
            raise EngineError("the WAV header has no format")
        tag, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header.layout)
        tag = int.from_bytes(header.layout[24:26], "little") if tag == _EXTENSIBLE else tag
        if (tag, bits) not in _SUBTYPES or not channels:
            self._decode_at_end = True
            return False
        self.rate, self.channels, self.encoding = rate, channels, Encoding(_SUBTYPES[tag, bits], bits // 8)
        self._bytes_due = header.size if 0 < header.size < UNKNOWN_SIZE_FROM else None
        self._seen_wav = True
        del self._buffer[: header.start]
        return True

    def _take_frames(self) -> Chunk | None:
        size = min(len(self._buffer), self._bytes_due or MAX_BYTES)
        if self._seen_wav and size != self._bytes_due and not self._finished:  # the next header may be arriving
            begun = _HEADER_BEGUN.search(self._buffer, max(0, size - _MAGIC_BYTES))
            size = begun.start() if begun else size
        size -= size % (self.encoding.width * self.channels)
        if size == 0:
            return None
        if not self.rate:
            raise EngineMisconfigured(
                f"the audio is raw PCM of no stated sampling rate. Give {engine_option('sample_rate', 'HZ')}"
            )
        if self.encoding.order_assumed:
            self._bytes_to_check_order += self._buffer[:size]
        samples = self._decode_raw(self._buffer[:size])
        del self._buffer[:size]
        self._bytes_due = self._bytes_due and self._bytes_due - size
        return Chunk(samples, self.rate)

    def _decode_raw(self, data: bytearray) -> np.ndarray:
        if self.encoding == S16LE:  # the usual case, in which opening a file for each chunk would cost the most
            samples = np.frombuffer(data, "<i2") * np.float32(2**-15)
            return samples if self.channels == 1 else samples.reshape(-1, self.channels)
        layout = {"samplerate": self.rate, "channels": self.channels, "subtype": self.encoding.subtype}
        return soundfile.read(io.BytesIO(data), dtype="float32", format="RAW", endian=self.encoding.endian, **layout)[0]
