"""Audio from bytes that arrive in pieces of any size: raw PCM, WAV, or a whole file of another format."""

import io
import struct

import soundfile

from hf_ttseval.engines.base import Chunk, EngineError

MAX_BYTES = 2**29

# A WAV format tag and bits per sample, and soundfile's name for them.
_SUBTYPES = {(1, 8): "PCM_U8", (1, 16): "PCM_16", (1, 24): "PCM_24", (1, 32): "PCM_32", (3, 32): "FLOAT"}
_SUBTYPES |= {(3, 64): "DOUBLE", (6, 8): "ALAW", (7, 8): "ULAW"}
_EXTENSIBLE = 0xFFFE
_UNKNOWN_SIZE_FROM = 0x7F000000  # a streaming writer puts a huge size in the header, or 0
_TRAILERS = (b"LIST", b"id3 ", b"ID3 ", b"cue ", b"JUNK", b"PEAK", b"fact", b"smpl", b"bext", b"_PMX", b"C2PA")


class ByteStream:
    """`feed` it each read, then `finish`. A WAV header describes itself, and another WAV may follow the first.

    Args:
        raw: Whether bytes without a WAV header are signed 16-bit samples, rather than a file to decode at the end.
        rate: The sampling rate of raw samples.
        channels: Their channels.
    """

    def __init__(self, raw: bool, rate: int | None = None, channels: int = 1) -> None:
        self.raw, self.rate, self.channels = raw, rate, channels
        self._subtype, self._width = "PCM_16", 2
        self._buffer = bytearray()
        self._promised: int | None = 0  # bytes of samples still due; None if unbounded; 0 where a header may come
        self._received = 0
        self._padded = self._trailing = False

    def feed(self, data: bytes) -> list[Chunk]:
        """The whole frames that `data` completes. A header or half a sample gives none."""
        self._received += len(data)
        if self._received > MAX_BYTES:
            raise EngineError(f"the reply ran past the limit of {MAX_BYTES // 2**20} MB")
        if self._promised is None and self.raw and not self._buffer and data[:4] + data[8:12] == b"RIFFWAVE":
            self._promised = 0
        self._buffer += data
        chunks = []
        while (self._promised != 0 or self._begin()) and (chunk := self._take_frames()):
            chunks.append(chunk)
        return chunks

    def finish(self) -> list[Chunk]:
        """Whatever was held back; an error if the bytes stopped short."""
        if self._promised:
            raise EngineError(f"the audio ended {self._promised - len(self._buffer)} bytes short of its WAV header")
        if self._trailing or not self._buffer:
            return []
        if self._buffer.startswith(b"RIFF"):
            raise EngineError("the audio ended inside a WAV header")
        if self.raw:
            self._promised = None
            last = self._take_frames()
            if self._buffer:
                raise EngineError("the audio ended in the middle of a sample")
            return [last] if last else []
        try:
            return [Chunk(*soundfile.read(io.BytesIO(self._buffer), dtype="float32"))]
        except soundfile.LibsndfileError:
            raise EngineError(
                f"the reply is not audio that soundfile reads; it begins {bytes(self._buffer[:40])!r}. "
                "If it is raw PCM, give --option sample_rate=HZ"
            ) from None

    def _begin(self) -> bool:
        """Look at what comes next; true if samples follow."""
        if self._padded and self._buffer:
            del self._buffer[:1]
            self._padded = False
        if self._trailing or len(self._buffer) < 4:
            return False
        if self._buffer.startswith(b"RIFF"):
            return self._read_header()
        self._trailing = self._buffer.startswith(_TRAILERS)
        if self.raw and not self._trailing:
            self._promised = None
        return self._promised is None

    def _read_header(self) -> bool:
        position, layout = 12, None
        while position + 8 <= len(self._buffer):
            name, size = struct.unpack_from("<4sI", self._buffer, position)
            position += 8
            if name == b"data":
                self._set_layout(layout)
                del self._buffer[:position]
                self._promised = size if 0 < size < _UNKNOWN_SIZE_FROM else None
                self._padded = self._promised is not None and size % 2 == 1
                return True
            if name == b"fmt ":
                layout = bytes(self._buffer[position : position + size])
            position += size + size % 2
        return False

    def _set_layout(self, layout: bytes | None) -> None:
        if layout is None or len(layout) < 16:
            raise EngineError("the WAV header has no format")
        tag, self.channels, self.rate, _, _, bits = struct.unpack_from("<HHIIHH", layout)
        tag = int.from_bytes(layout[24:26], "little") if tag == _EXTENSIBLE else tag
        if (tag, bits) not in _SUBTYPES or not self.channels:
            raise EngineError(f"the WAV is neither PCM nor float (format {tag}, {bits} bits, {self.channels} channels)")
        self.raw, self._subtype, self._width = True, _SUBTYPES[tag, bits], bits // 8

    def _take_frames(self) -> Chunk | None:
        size = min(len(self._buffer), self._promised or MAX_BYTES)
        size -= size % (self._width * self.channels)
        if size == 0:
            return None
        if not self.rate:
            raise EngineError("the audio is raw PCM of no stated sampling rate. Give --option sample_rate=HZ")
        layout = {"samplerate": self.rate, "channels": self.channels, "subtype": self._subtype, "endian": "LITTLE"}
        samples, _ = soundfile.read(io.BytesIO(self._buffer[:size]), dtype="float32", format="RAW", **layout)
        del self._buffer[:size]
        self._promised = self._promised and self._promised - size
        return Chunk(samples, self.rate)
