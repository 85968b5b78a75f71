"""S3 clients. Three libraries move the bytes; all take their settings from boto3's chain."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TYPE_CHECKING, Any

from groupcap.errors import RunError

if TYPE_CHECKING:
    from obstore.store import S3Credential, S3Store
    from pyarrow.fs import S3FileSystem

# Arrow finds and renews these kinds of credentials by itself; copies would expire mid-training.
_RENEWED_BY_ARROW = {"iam-role", "container-role", "assume-role-with-web-identity"}


@dataclass(frozen=True)
class _Settings:
    credentials: Any  # botocore's, which renew themselves
    region: str
    endpoint: str | None  # None for AWS itself

    def keys(self) -> S3Credential:
        keys = self.credentials.get_frozen_credentials()
        return {
            "access_key_id": keys.access_key,
            "secret_access_key": keys.secret_key,
            "token": keys.token,
            # botocore renews at least ten minutes before the real expiry.
            "expires_at": datetime.now(UTC) + timedelta(minutes=9),
        }


@cache
def _settings() -> _Settings:
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        session = boto3.Session()
        credentials = session.get_credentials()
        endpoint = session.client("s3").meta.endpoint_url
    except BotoCoreError as error:
        raise RunError(f"cannot read the AWS settings: {error}") from error
    if credentials is None:
        raise RunError("no AWS credentials found: set AWS_PROFILE or AWS_ACCESS_KEY_ID")
    custom = None if endpoint.endswith(".amazonaws.com") else endpoint
    return _Settings(credentials, session.region_name or "us-east-1", custom)


def split(uri: str) -> tuple[str, str]:
    """The bucket and the key, which is taken literally: `#`, `?` and `%` are part of it."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    return bucket, key


@cache
def bucket(name: str) -> S3Store:
    from obstore.store import S3Store

    settings = _settings()
    where: dict[str, Any] = {"endpoint": settings.endpoint} if settings.endpoint else {}
    return S3Store(
        name,
        region=settings.region,
        credential_provider=settings.keys,
        client_options={"allow_http": True, "timeout": timedelta(minutes=5)},
        retry_config={"max_retries": 8, "retry_timeout": timedelta(seconds=30)},
        **where,
    )


def lance_options() -> dict[str, str]:
    """Settings for Lance. They hold a copy of the keys, so ask again for each operation."""
    settings = _settings()
    keys = settings.keys()
    options = {
        "aws_access_key_id": keys["access_key_id"],
        "aws_secret_access_key": keys["secret_access_key"],
        "aws_session_token": keys["token"],
        "aws_region": settings.region,
        "aws_endpoint": settings.endpoint,
        "allow_http": "true",
    }
    return {name: value for name, value in options.items() if value}


def arrow_filesystem() -> S3FileSystem:
    """The file system that Ray Train keeps checkpoints in."""
    from pyarrow.fs import S3FileSystem

    settings = _settings()
    if settings.credentials.method in _RENEWED_BY_ARROW:
        return S3FileSystem(region=settings.region, endpoint_override=settings.endpoint)
    keys = settings.keys()
    return S3FileSystem(
        access_key=keys["access_key_id"],
        secret_key=keys["secret_access_key"],
        session_token=keys["token"],
        region=settings.region,
        endpoint_override=settings.endpoint,
    )


def explain(error: Exception) -> str:
    """The gist of an S3 client's error, without its debug dump."""
    text = str(error)
    _, found, rest = text.partition("<Code>")
    return rest.partition("</Code>")[0] if found else text.partition("\n")[0][:300]
