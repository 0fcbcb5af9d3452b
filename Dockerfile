# Any image with python3 (3.11 or later) and its venv module will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0
ENV UV_PROJECT_ENVIRONMENT=/opt/forecache UV_PYTHON_DOWNLOADS=never UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN /opt/uv/bin/uv sync --locked --no-dev --no-install-project
COPY . .
RUN /opt/uv/bin/uv sync --locked --no-dev --no-editable \
    && cd /opt/forecache/lib/python3*/site-packages \
    && find numpy scipy matplotlib mpl_toolkits -type d -name tests -prune -exec rm -r {} +

FROM ${BASE}
RUN useradd --uid 10001 --user-group --home-dir /var/lib/forecache --shell /usr/sbin/nologin forecache \
    && install -d -o forecache -g forecache -m 700 /var/lib/forecache
COPY --from=build /opt/forecache /opt/forecache
COPY config/container-entry.sh /usr/local/bin/
ENV PATH=/opt/forecache/bin:$PATH FORECACHE_LISTEN=0.0.0.0:8080 FORECACHE_STATE=/var/lib/forecache
USER 10001:10001
WORKDIR /var/lib/forecache
VOLUME /var/lib/forecache
EXPOSE 8080 8081
HEALTHCHECK --interval=15s --timeout=5s --start-period=10s CMD ["python3", "-c", \
    "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8081); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["/bin/sh", "/usr/local/bin/container-entry.sh"]
CMD ["serve"]
