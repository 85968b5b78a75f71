"""A server with OpenAI's chat API, such as Ollama, vLLM or llama.cpp."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from PIL import Image
from yarl import URL

from groupcap.albums.languages import ENGLISH
from groupcap.albums.writer.questions import PHOTOS, SIDE, Question
from groupcap.errors import InputError, RunError

if TYPE_CHECKING:
    import openai

KEY = "GROUPCAP_WRITER_KEY"  # each process reads it for itself, so that it is never passed on

_SECONDS, _SECONDS_TO_CONNECT = 600, 10  # a model on a CPU may first have to be loaded
_RETRIES = 4  # after a 429 or a 5xx, when Retry-After says
_MOST_TOKENS = 1000  # some models think before they answer
_LONGEST_KEPT = 200  # characters of an answer, or of a server's complaint
_HEADERS = {"accept", "authorization", "content-length", "content-type", "host", "user-agent"}
_FILLER = "Please take your time over it, and look closely."  # as many tokens as no image has


class Reply(NamedTuple):
    title: str  # both are blank if it could not be understood
    english: str
    prompt_tokens: int
    completion_tokens: int


class Failure(RunError):
    """A request that got no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_about_the_album(self) -> bool:
        """As when a server's filter turns its photos down."""
        return self.status in (400, 413, 422)


@dataclass(frozen=True)
class Server:
    url: str
    model: str

    def __post_init__(self) -> None:
        with suppress(ValueError):
            if (url := URL(self.url)).user or url.password or url.query:
                raise InputError(f"--writer takes an address with no secret in it; set {KEY}")
            if url.scheme in ("http", "https") and url.host:
                return
        raise InputError("--writer must be an address such as http://localhost:11434/v1")

    def ask(self, question: Question, pictures: list[Image.Image]) -> Reply:
        import openai  # which takes a second

        key, request = os.environ.get(KEY, "").strip(), question.request(pictures)
        try:
            answered = _client(self.url, key).chat.completions.with_raw_response.create(
                model=self.model, temperature=0, max_tokens=_MOST_TOKENS, **request
            )
        except openai.APIStatusError as error:
            said = " ".join(_without(key, error.response.text).split())[:_LONGEST_KEPT]
            raise Failure(f"it answers {error.status_code}: {said}", error.status_code) from None
        except openai.APIConnectionError as error:
            raise Failure(f"it does not answer ({type(error.__cause__).__name__})") from None
        return _reply(_without(key, answered.text), question)

    def check(self) -> str:
        """Refuse a wrong server. Of one that is only busy or restarting, give what it says.

        Plain colours stand in for photos. A server may drop images that its model cannot see.
        """
        colours = [Image.new("RGB", (SIDE, SIDE), (32 * n, 128, 128)) for n in range(PHOTOS)]
        try:
            with_photos = self.ask(Question(ENGLISH, "", [], []), colours).prompt_tokens
            without = self.ask(Question(ENGLISH, _FILLER * 3, [], []), []).prompt_tokens
        except Failure as failure:
            if failure.status in (429, 502, 503, 504):
                return str(failure)
            raise InputError(f"--writer {self.url}: {failure}. {self._advice(failure)}") from None
        if with_photos < without:
            raise InputError(
                f"--writer-model {self.model} cannot see: {self.url} ignores its photos"
            )
        return ""

    def _advice(self, failure: Failure) -> str:
        if failure.status in (401, 403):
            return f"Check the key in {KEY}, which every node needs"
        if failure.status == 404:
            return (
                f"Check that it has the model {self.model}, and that the address ends as /v1 does"
            )
        if failure.status in (400, 413, 422, 500):
            return f"Check that the model {self.model} can see images, and take {PHOTOS} at once"
        return "Check the address, and that the server is running"


@lru_cache(4)
def _client(url: str, key: str) -> "openai.OpenAI":
    import openai

    return openai.OpenAI(
        base_url=url,
        api_key=key or "none",
        timeout=openai.Timeout(_SECONDS, connect=_SECONDS_TO_CONNECT),
        max_retries=_RETRIES,
        http_client=openai.DefaultHttpxClient(
            follow_redirects=False, event_hooks={"request": [_with_only_our_headers]}
        ),
    )


def _with_only_our_headers(request: Any) -> None:
    """The client adds others from OPENAI_ variables, which were meant for another server."""
    for name in [n for n in request.headers if n not in _HEADERS and "x-stainless" not in n]:
        del request.headers[name]


def _without(key: str, text: str) -> str:
    return text.replace(key, "...") if key else text


def _reply(body: str, question: Question) -> Reply:
    try:
        (choice, *_), usage = (found := json.loads(body))["choices"], found.get("usage") or {}
        fields = _fields(str(choice["message"].get("content") or ""), question)
        tokens = [int(usage.get(f"{name}_tokens") or 0) for name in ("prompt", "completion")]
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Failure("its answer is not a chat completion") from None
    if choice.get("finish_reason") == "length" and not fields[0]:
        raise Failure(f"it gives no title in {_MOST_TOKENS:,} tokens; turn its thinking off")
    return Reply(*fields, *tokens)


def _fields(text: str, question: Question) -> tuple[str, str]:
    """A server that ignores the schema may give a bare title, or words around the JSON."""
    text = text.rpartition("</think>")[2]
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        objects = re.findall(r"{[^{}]*}", text)
        said = json.loads(objects[-1]) if objects else {"title": text.strip().strip('"')}
        found = [said[name].strip()[:_LONGEST_KEPT] for name in question.fields]
        "".join(found).encode()  # JSON allows half a character
        return found[0], found[-1]
    return "", ""
