"""/paths: the runs of pages that people walk most, and where the model expects them to go next."""

from heapq import nlargest
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ...model.trained import Model

_PATHS = 8
_NEXT_PAGES = 3


def common_paths(model: "Model | None") -> list[dict[str, Any]]:
    sites = model.sites if model else {}
    walked = [(walks, host, pages) for host in sites for pages, walks in sites[host].common_paths(_PATHS)]
    return [
        {
            "host": host,
            "pages": pages,
            "walks": walks,
            "next": [prediction._asdict() for prediction in sites[host].predict(pages, _NEXT_PAGES)],
        }
        for walks, host, pages in nlargest(_PATHS, walked, key=lambda path: path[0])
    ]
