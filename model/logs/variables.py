"""What servers call each field. Case and punctuation do not count, so cs(User-Agent) is cs_user_agent."""

import re
from collections.abc import Iterable
from functools import lru_cache

# Where nginx, Caddy, Traefik, W3C and Cloudflare put a request's headers.
_HEADER_PREFIXES = ("http_", "request.headers.", "request_", "cs_", "RequestHeaders.", "headers.", "")
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]")


def _headers(*names: str) -> str:
    return " ".join(prefix + name for name in names for prefix in _HEADER_PREFIXES)


_FORWARDED = _headers("X-Forwarded-For", "X-Real-IP")
_CDN_CLIENT = _headers("CF-Connecting-IP", "True-Client-IP", "Fastly-Client-IP", "X-Azure-ClientIP")
# Where a log has two names for one field, the earlier here is used.
_NAMES = {
    "time": "time_local time_iso8601 msec ts StartUTC StartLocal EdgeStartTimestamp timestamp(ms) timestamp"
    " time_micros start_time time datetime date",
    "date": "date date-local",
    "client": "request.client_ip request.remote_ip request.remote_addr ClientHost remote_addr client_ip c-ip"
    f" remote_ip ClientAddr client ip proxy_add_x_forwarded_for {_FORWARDED} {_CDN_CLIENT}",
    "cdn_client": _CDN_CLIENT,
    "forwarded": f"{_FORWARDED} xff s-xff",
    "request": "request",
    "method": "request_method ClientRequestMethod cs-method http_method method verb",
    "target": "request_uri request_url RequestPath ClientRequestURI ClientRequestPath cs-uri-stem cs-uri uri"
    " document_uri path url",
    "query": "args query_string cs-uri-query query",
    "status": "status DownstreamStatus EdgeResponseStatus sc-status c-status status_code response_status"
    " http_status_code response_code",
    "size": "body_bytes_sent bytes_sent size DownstreamContentSize EdgeResponseBytes sc-bytes response_size"
    " bytes length",
    "referrer": f"{_headers('Referer', 'Referrer')} ClientRequestReferer",
    "agent": f"{_headers('User-Agent')} ClientRequestUserAgent agent",
    "host": "http_host request.host x-host-header ClientRequestHost host cs-host authority vhost",
    "server": "server_name",
    "content_type": "sent_http_content_type upstream_http_content_type resp_headers.Content-Type"
    " downstream_Content-Type sc-content-type EdgeResponseContentType",
    "origin_time": "upstream_response_time",
    "seconds": "request_time duration time-taken latency",
    "milliseconds": "milliseconds TimeTakenMS OriginResponseDurationMs upstream_service_time",
    "microseconds": "microseconds time_taken_micros",
    "nanoseconds": "OriginDuration OriginResponseTime",
}


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name.lower())


_NAMES_OF_FIELD = {field: list(map(plain, names.split())) for field, names in _NAMES.items()}


def fields_among(names: Iterable[str]) -> dict[str, str]:
    """For each field that a log with these variables has, the variable that holds it."""
    spelling = {plain(name): name for name in names}
    found: dict[str, str] = {}
    for field, known in _NAMES_OF_FIELD.items():
        if name := next((spelling[name] for name in known if name in spelling), None):
            found[field] = name
    if "request" in found:
        found.pop("target", None)
    # Beside a time whose name gives its unit, a bare "duration" is seldom in seconds.
    if found.keys() & {"milliseconds", "microseconds", "nanoseconds"}:
        found.pop("seconds", None)
    return found


def names_a_forwarded_client(name: str) -> bool:
    return plain(name) in _NAMES_OF_FIELD["forwarded"] or plain(name) in _NAMES_OF_FIELD["cdn_client"]


def missing_from(fields: dict[str, str]) -> list[str]:
    """The fields that nothing can be learned without."""
    missing = [field for field in ("time", "client", "status") if field not in fields]
    return missing if "request" in fields or "target" in fields else [*missing, "request"]
