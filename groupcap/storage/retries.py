"""What an S3 client's error means, and for how long its request is worth repeating.

This is the only layer of retries for obstore and boto3. Their own give up at a single stray 403,
and cannot wait longer for throttling than for an outage.

obstore and Lance give S3's answer only as text, and boto3 gives it as fields.
"""

import random
import re
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from groupcap.errors import GroupcapError

OUTAGE_SECONDS = 20.0  # while S3 gives a server error, or no answer
SLOW_DOWN_SECONDS = 120.0  # while S3 asks for fewer requests
REFUSAL_PAUSES = (0.1, 0.4)  # before each further try; AWS now and then refuses a good request

EXPIRED = frozenset({"ExpiredToken", "TokenRefreshRequired"})
ARCHIVED = "InvalidObjectState"

_CHECK_KEYS = "; check the AWS credentials and their permissions"

Result = TypeVar("Result")


class Answer(NamedTuple):
    status: int  # 0 if S3 gave none
    code: str  # such as "SlowDown"; the answer to a HEAD request has none


def answer(error: BaseException) -> Answer:
    """The HTTP status and S3 error code in an error from boto3, obstore or Lance."""
    if isinstance(error, GroupcapError) and error.__cause__:
        return answer(error.__cause__)
    if isinstance(response := getattr(error, "response", None), dict):
        code = response.get("Error", {}).get("Code") or ""
        return Answer(
            response["ResponseMetadata"]["HTTPStatusCode"], "" if code.isdigit() else code
        )
    status = re.search(r"status code: (\d{3})", str(error))
    code = re.search(r"<Code>(\w+)</Code>", str(error))
    return Answer(int(status[1]) if status else 0, code[1] if code else "")


def is_outage(error: BaseException) -> bool:
    status, code = answer(error)
    is_passing = code in ("InternalError", "SlowDown", "RequestTimeout")  # whatever the status
    return status >= 500 or status in (408, 429) or is_passing or bool(_unresponsive_host(error))


class Patience:
    """Decides, for one request, whether to try again after each failure."""

    def __init__(self, retry_outages: bool = True) -> None:
        self._began, self._retry_outages = time.monotonic(), retry_outages
        self._refusal_pauses = iter(REFUSAL_PAUSES)

    def pause_after(self, error: BaseException) -> float | None:
        """The seconds to wait before the next try, or None to give up."""
        status, code = answer(error)
        if code in EXPIRED or (status == 403 and code != ARCHIVED):
            return next(self._refusal_pauses, None)
        if not (self._retry_outages and is_outage(error)):
            return None
        waited = time.monotonic() - self._began
        if waited >= (SLOW_DOWN_SECONDS if status in (429, 503) else OUTAGE_SECONDS):
            return None
        return random.uniform(0.5, 1) * min(max(waited, 0.1), 5)


def repeated(request: Callable[[], Result], retry_outages: bool = True) -> Result:
    """Call `request` until it succeeds. Raise its error once another try is not worthwhile."""
    patience = Patience(retry_outages)
    while True:
        try:
            return request()
        except Exception as error:
            if (pause := patience.pause_after(error)) is None:
                raise
        time.sleep(pause)


def explain(error: Exception) -> str:
    """The gist of an S3 client's error, without its debug dump."""
    status, code = answer(error)
    if code == ARCHIVED:
        return "archived; restore it in S3 first"
    if code in EXPIRED:
        return f"{code}; the AWS credentials have expired, and nothing renews them"
    if status == 301 or "redirect without LOCATION" in str(error):
        return "the bucket is in a region that this endpoint does not serve"
    if status == 403:
        return (code or "access denied") + _CHECK_KEYS
    if code:
        return code
    if status >= 500:
        return f"S3 keeps answering {status}"
    if host := _unresponsive_host(error):
        return f"no answer from {host}"
    return str(error).partition("\n")[0][:300]


def _unresponsive_host(error: BaseException) -> str | None:
    """The host that gave no answer or broke off. None if the error is of another kind."""
    from botocore import exceptions as boto

    text = str(error)
    broken = boto.ConnectionError | boto.HTTPClientError | boto.IncompleteReadError
    if not (isinstance(error, broken) or "HTTP error: " in text):
        return None
    host = re.search(r"\w+://[^/\s\"]+", text)
    return host[0] if host else "S3"
