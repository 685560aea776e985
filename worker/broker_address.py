"""The broker's URL, read once. Celery and redis-py would each read it in their own way."""

import ssl
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from redis import Redis
from redis.exceptions import AuthenticationError, RedisError, ResponseError

from storage.settings import SetupError

TIMEOUTS: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}
TLS_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")
TLS_OPTIONS = ("ssl_cert_reqs", "ssl_check_hostname", *TLS_FILES)
VERIFICATION = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}
TRUTHS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}


@dataclass(frozen=True)
class BrokerAddress:
    url: str = field(repr=False)  # without its query
    tls: dict[str, Any]  # empty for plain redis://

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            url = urlsplit(text)
            port, database = url.port or 6379, int(url.path.strip("/") or 0)
        except ValueError:
            url = urlsplit("")
        if url.scheme not in ("redis", "rediss") or not url.hostname or url.fragment:
            raise _unusable(
                "write it as redis://:password@host:6379/0, or with rediss:// for TLS. "
                "In a password, percent-encode / ? # and %"
            )
        options = dict(parse_qsl(url.query, keep_blank_values=True))
        if options.keys() - set(TLS_OPTIONS if url.scheme == "rediss" else ()):
            raise _unusable(f"its only options are {', '.join(TLS_OPTIONS)}, and those need rediss://")
        user, password = (quote(unquote(part or ""), safe="") for part in (url.username, url.password))
        login = f"{user}:{password}@" if user or password else ""
        host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
        return cls(f"{url.scheme}://{login}{host}:{port}/{database}", _tls(options) if url.scheme == "rediss" else {})

    def client(self) -> Redis:
        return Redis.from_url(self.url, retry=None, **TIMEOUTS, **self.tls)

    def require_usable(self) -> None:
        """A broker that is down may come back. One that refuses us, or that we cannot trust, will not change."""
        try:
            with self.client() as redis:
                redis.ping()
        except RedisError as error:
            if isinstance(error.__context__, ssl.SSLCertVerificationError):
                cause = error.__context__.verify_message.rstrip(".")
                raise _unusable(
                    f"the broker's certificate is not trusted: {cause}. "
                    "For a private authority, add ?ssl_ca_certs=/path/to/ca.pem"
                ) from None
            if isinstance(error, AuthenticationError | ResponseError):
                raise _unusable(f"the broker refuses it: {str(error).rstrip('.')}") from None


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """The certificate and its host's name are checked, unless the URL says otherwise."""
    files = {name: options[name] for name in TLS_FILES if name in options}
    try:
        verification = VERIFICATION[options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")]
        checks_name = TRUTHS[options.get("ssl_check_hostname", "true").lower()] and verification != ssl.CERT_NONE
        context = ssl.create_default_context(cafile=files.get("ssl_ca_certs"))
        if files.keys() - {"ssl_ca_certs"}:
            context.load_cert_chain(files.get("ssl_certfile", ""), files.get("ssl_keyfile"))
    except KeyError:
        raise _unusable("ssl_cert_reqs is required, optional or none, and ssl_check_hostname true or false") from None
    except OSError as error:
        raise _unusable(f"a file of {', '.join(files)} cannot be read: {error.strerror}") from None
    return files | {"ssl_cert_reqs": verification, "ssl_check_hostname": checks_name}


def _unusable(reason: str) -> SetupError:
    return SetupError(f"EQUIPOISE_BROKER_URL: {reason}.")
