"""What servers call each field. Where a log has two names for one, the earlier here is used."""

_NAMES = {
    "time": "time_local time_iso8601 msec ts startutc startlocal @timestamp timestamp time",
    "client": "request.client_ip request.remote_ip request.remote_addr clienthost remote_addr client_ip c-ip"
    " remote_ip clientaddr client ip http_x_forwarded_for proxy_add_x_forwarded_for",
    "forwarded": "http_cf_connecting_ip http_x_forwarded_for http_x_real_ip x-forwarded-for"
    " cs(x-forwarded-for) x_forwarded_for",
    "request": "request",
    "method": "request_method request.method requestmethod cs-method method",
    "target": "request_uri request.uri requestpath cs-uri-stem cs-uri uri document_uri path url",
    "query": "args query_string cs-uri-query query",
    "status": "status downstreamstatus sc-status status_code response_status",
    "size": "body_bytes_sent bytes_sent size downstreamcontentsize sc-bytes bytes",
    "referrer": "http_referer http_referrer request.headers.referer request_referer cs(referer) cs(referrer)"
    " referer referrer",
    "agent": "http_user_agent request.headers.user-agent request_user-agent cs(user-agent) user_agent"
    " useragent agent",
    "host": "http_host request.host x-host-header requesthost host cs-host cs(host) vhost",
    "server": "server_name",
    "content_type": "sent_http_content_type upstream_http_content_type resp_headers.content-type"
    " downstream_content-type sc-content-type",
    "origin_time": "upstream_response_time",
    "seconds": "request_time duration time-taken",
    "milliseconds": "milliseconds",
    "microseconds": "microseconds",
    "nanoseconds": "originduration",
}
_NAMES_OF_FIELD = {field: names.split() for field, names in _NAMES.items()}


def fields_among(names: list[str]) -> dict[str, str]:
    """For each field that a log with these variables has, the variable that holds it."""
    spelling = {name.lower(): name for name in names}
    found: dict[str, str] = {}
    for field, known in _NAMES_OF_FIELD.items():
        if name := next((spelling[name] for name in known if name in spelling), None):
            found[field] = name
    if "request" in found:
        found.pop("target", None)
    return found


def missing_from(fields: dict[str, str]) -> list[str]:
    """The fields that nothing can be learned without."""
    missing = [field for field in ("time", "client", "status") if field not in fields]
    return missing if "request" in fields or "target" in fields else [*missing, "request"]
