vcl 4.1;

backend origin {
    .host = "127.0.0.1";
    .port = "@origin";
}

# The built-in rules pass any request that still has a cookie, and keep one gzip copy for everyone.
sub vcl_recv {
    if (req.http.Cookie ~ "^(?:(?:_ga|Optanon|cmplz_|hubspotutk|__stripe_)[^;]*(?:; |$))*$") {
        unset req.http.Cookie;
    }
}
