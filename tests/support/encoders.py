"""Audio files as other programs write them: to a pipe, in chunks, with tags."""

import io
import struct
import wave

import av
import numpy as np
import soundfile

RATE = 24000


def sweep(seconds=2.0, seed=0, rate=RATE):
    """16-bit samples that match themselves at no other offset. Their noisy start makes a variable bit rate vary."""
    time = np.arange(round(seconds * rate)) / rate
    noise = np.random.default_rng(seed).standard_normal(len(time)) * (time < seconds / 4)
    return np.rint(9000 * np.sin(2 * np.pi * (200 + 130 * seed + 150 * time) * time) + 500 * noise).astype(np.int16)


class Pipe(io.RawIOBase):
    def __init__(self):
        self.data = b""

    def writable(self):
        return True

    def write(self, data):
        self.data += bytes(data)
        return len(data)


def by_soundfile(samples, format="WAV", rate=RATE, **keywords):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, rate, format=format, **keywords)
    return buffer.getvalue()


def by_ffmpeg(samples, format, codec, pipe=False, rate=RATE, **options):
    target = Pipe() if pipe else io.BytesIO()
    samples = samples.reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo"}[samples.shape[1]]
    with av.open(target, "w", format=format, container_options=options) as container:
        container.metadata["title"] = "A sweep"
        stream = container.add_stream(codec, rate=rate, layout=layout)
        if codec == "libmp3lame":
            stream.codec_context.options = {"flags": "+qscale", "global_quality": "472"}  # a variable bit rate
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), format="s16", layout=layout)
        frame.rate, frame.pts = rate, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return target.data if pipe else target.getvalue()


def streamed_wav(samples, first=4800):
    """Python's `wave` on a pipe: its header counts only the first write."""
    pipe = Pipe()
    with wave.open(pipe, "wb") as writer:
        writer.setparams((1, 2, RATE, first, "NONE", ""))
        pipe.tell = lambda: len(pipe.data)
        writer.writeframesraw(samples[:first].tobytes())
    return pipe.data + samples[first:].tobytes()


def with_size(wav, size):
    return wav[:4] + struct.pack("<I", size) + wav[8:40] + struct.pack("<I", size) + wav[44:]


def with_chunk(wav, name=b"LIST", content=b"INFOISFT\x0e\0\0\0Some editor 1\0"):
    body = wav[8:] + name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


ID3V1 = b"TAG" + b"A sweep".ljust(125, b"\0")
ID3V2 = b"ID3\x04\0\0\0\0\0\x28" + b"TIT2\0\0\0\x08\0\0\x03A sweep".ljust(40, b"\0")

A, B = sweep(), sweep(1.5, seed=1)
BOTH = np.concatenate([A, B])


def _joined(encode):
    return lambda: encode(A) + encode(B)


#: Files that hold exactly `BOTH`.
LOSSLESS = {
    "wav": lambda: by_soundfile(BOTH),
    "wav with LIST": lambda: with_chunk(by_soundfile(BOTH)),
    "wav with odd chunks": lambda: with_chunk(with_chunk(by_soundfile(BOTH), b"iXML", b"<a/>." * 999), b"id3 ", ID3V2),
    "wav with ID3 appended": lambda: by_soundfile(BOTH) + ID3V2 + ID3V1,
    "wav padded": lambda: by_soundfile(BOTH) + bytes(300),
    "wav of size 0": lambda: with_size(by_soundfile(BOTH), 0),
    "wav of size -1": lambda: with_size(by_soundfile(BOTH), 0xFFFFFFFF),
    "wav of size 2e9": lambda: with_size(by_soundfile(BOTH), 2 * 10**9),
    "wav counting its first chunk": lambda: streamed_wav(BOTH),
    "wavs joined": _joined(by_soundfile),
    "wavs with LIST joined": _joined(lambda part: with_chunk(by_soundfile(part))),
    "wavs of two depths joined": lambda: by_soundfile(A, subtype="PCM_24") + by_soundfile(B),
    "piped wavs joined": _joined(lambda part: by_ffmpeg(part, "wav", "pcm_s16le", pipe=True)),
    "streamed wavs joined": _joined(streamed_wav),
    "flac with ID3": lambda: ID3V2 + by_soundfile(BOTH, "FLAC") + ID3V1,
    "piped flac": lambda: by_ffmpeg(BOTH, "flac", "flac", pipe=True),
    "flacs joined": _joined(lambda part: by_soundfile(part, "FLAC")),
    "flac in ogg": lambda: by_ffmpeg(BOTH, "ogg", "flac"),
    "alac in m4a": lambda: by_ffmpeg(BOTH, "ipod", "alac"),
    **{
        f"{format} joined": _joined(lambda part, format=format: by_soundfile(part, format))
        for format in ("AIFF", "AU", "CAF", "W64", "RF64")
    },
}

#: Encoders, and the frames by which their delay and padding may lengthen a file that does not record them.
LOSSY = {
    "mp3": (lambda part: by_soundfile(part, "MP3"), 0),
    "mp3 with ID3": (lambda part: by_ffmpeg(part, "mp3", "libmp3lame", write_id3v1="1"), 0),
    "piped mp3 with ID3": (lambda part: by_ffmpeg(part, "mp3", "libmp3lame", pipe=True), 1728),
    "piped mp3": (lambda part: by_ffmpeg(part, "mp3", "libmp3lame", pipe=True, id3v2_version="0"), 1728),
    "opus": (lambda part: by_ffmpeg(part, "opus", "libopus"), 0),
    "vorbis": (lambda part: by_soundfile(part, "OGG"), 0),
    "m4a": (lambda part: by_ffmpeg(part, "ipod", "aac"), 0),
    "aac": (lambda part: by_ffmpeg(part, "adts", "aac"), 2048),
}
