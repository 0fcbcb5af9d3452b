#!/bin/sh
# The admin listener faces the container's network only when there is a token to guard it.
if [ -n "${FORECACHE_ADMIN__TOKEN:-}" ]; then
    export FORECACHE_ADMIN__LISTEN="${FORECACHE_ADMIN__LISTEN:-0.0.0.0:8081}"
elif [ "${1:-}" = serve ] && [ -z "${FORECACHE_ADMIN__LISTEN:-}" ]; then
    echo "Set FORECACHE_ADMIN__TOKEN to reach /stats from outside the container." >&2
fi
exec forecache "$@"
