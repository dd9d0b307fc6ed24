"""An OpenAI-compatible speech server."""

import base64
import copy
import mimetypes
import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from hf_ttseval.engines.base import Engine, EngineError, Events, Request, take_option
from hf_ttseval.engines.dialects import DIALECTS
from hf_ttseval.engines.privacy import API_KEY_VARIABLE, without_credentials
from hf_ttseval.engines.replies import read_reply
from hf_ttseval.errors import InputError, unknown_name

_REFERENCE_FORMS = ("path", "file-url", "data-url", "base64")
_CONNECT_SECONDS = 10


class ServerEngine(Engine):
    """Options other than its own go into the body as they are, with a dot reaching into an object."""

    family = "server"
    streams = True
    remote = True

    def __init__(self, url: str, options: dict[str, Any]) -> None:
        self._url = _speech_url(url)
        self._dialect = DIALECTS[_choice(options, "dialect", tuple(DIALECTS)) or "generic"]
        self._stream_format = _choice(options, "stream_format", self._dialect.stream_formats)
        self._reference = _choice(options, "reference_format", _REFERENCE_FORMS) or self._dialect.reference
        self._rate = take_option(options, "sample_rate", int, self._dialect.rate)
        self._channels = take_option(options, "channels", int, 1)
        self._fields = _field_places(dict(self._dialect.fields), options)
        self._http = requests.Session()
        if key := take_option(options, "api_key", str, os.environ.get(API_KEY_VARIABLE)):
            self._http.headers["Authorization"] = f"Bearer {key.strip()}"
        self._defaults = options
        self.uses = self._fields.keys()
        self.model = without_credentials(self._url)

    def speak(self, request: Request, stream: bool) -> Events:
        body = self._body(request, stream)
        try:
            # A redirect is not followed: it would carry the reference voice to an address that nobody chose.
            with self._http.post(
                self._url, json=body, stream=True, allow_redirects=False, timeout=(_CONNECT_SECONDS, None)
            ) as reply:
                yield from read_reply(reply, body["response_format"] == "pcm", self._rate, self._channels)
        except requests.RequestException as error:
            raise EngineError(f"no reply from {self.model} ({_root_cause(error)})") from None
        except urllib3.exceptions.HTTPError as error:
            raise EngineError(f"the connection was lost before the reply ended ({_root_cause(error)})") from None

    def close(self) -> None:
        self._http.close()

    def _body(self, request: Request, stream: bool) -> dict[str, Any]:
        body = {"response_format": "pcm" if stream else "wav"}
        body |= self._dialect.streaming if stream else self._dialect.offline
        # Where there is no `stream` field, the format is what asks for a stream.
        if stream and len(self._dialect.stream_formats) > 1 and (self._stream_format or not self._dialect.streaming):
            body["stream_format"] = self._stream_format or self._dialect.stream_formats[0]
        given = {**self._defaults, **request.fields}
        if "voice_ref" in request.fields:
            given["voice_ref"] = _encode_reference(Path(given["voice_ref"]), self._reference)
        for name, value in copy.deepcopy(given).items():
            *parents, leaf = self._fields.get(name, name).split(".")
            place: Any = body
            for parent in parents:
                place = place.setdefault(parent, {})
            place[leaf] = value
        return {**body, "input": request.text}


def _speech_url(url: str) -> str:
    """The endpoint, given itself or the base that OpenAI clients take."""
    try:
        parts = urlsplit(url)
        if not parts.hostname or parts.port == 0:
            raise ValueError
    except ValueError:
        raise InputError("The engine's URL needs a host and a valid port, as in http://127.0.0.1:8000.") from None
    path = parts.path.rstrip("/") or "/v1"
    return parts._replace(path=f"{path}/audio/speech" if path.endswith("/v1") else path).geturl()


def _choice(options: dict[str, Any], name: str, choices: tuple[str, ...]) -> str | None:
    value = take_option(options, name, str)
    if value is not None and value not in choices:
        raise unknown_name(name, value, choices)
    return value


def _field_places(places: dict[str, str], options: dict[str, Any]) -> dict[str, str]:
    """The dialect's fields, as `field.NAME=PLACE` and `omit=NAME,...` amend them."""
    for option in [name for name in options if name.startswith("field.")]:
        places[option.removeprefix("field.")] = take_option(options, option, str)
    omitted = {name.strip() for name in take_option(options, "omit", str, "").split(",")}
    if "voice_ref" in omitted:
        omitted.add("reference_text")
    return {name: place for name, place in places.items() if name not in omitted}


def _encode_reference(path: Path, form: str) -> Any:
    if form in ("path", "file-url"):
        return str(path.absolute()) if form == "path" else path.absolute().as_uri()
    data = base64.b64encode(path.read_bytes()).decode()
    if form == "base64":
        return {"type": "base64", "data": data}
    media_type = (mimetypes.guess_type(path.name)[0] or "audio/wav").replace("/x-", "/")
    return f"data:{media_type};base64,{data}"


def _root_cause(error: BaseException) -> str:
    """The innermost error, which is the readable one, and which does not quote the URL."""
    while (inner := error.__cause__ or error.__context__) is not None:
        error = inner
    return getattr(error, "strerror", None) or type(error).__name__
