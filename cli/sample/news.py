"""The sample site's news. It states no lifetime, differs for phones, and can be edited and deployed."""

from dataclasses import dataclass, field
from html import escape

NEWS_TTL, KEEP = 1, 3600
EDIT = "/news/edit"
STORIES = ("/news/harvest", "/news/fair", "/news/frost")


@dataclass
class News:
    design: int = 1
    texts: dict[str, str] = field(default_factory=lambda: dict.fromkeys(STORIES, "More to follow."))

    def story(self, path: str, agent: str) -> str:
        layout = "narrow" if "Mobile" in agent else "wide"
        return f'<p class="{layout}">{escape(self.texts[path])}</p><footer>{self.footer}</footer>'

    @property
    def footer(self) -> str:
        return f"Design no. {self.design}."
