"""Writing a plot to the file that the owner named."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

from ..config.errors import UserError


def format_of(path: Path) -> str:
    """The file's ending picks it, SVG where there is none."""
    ending = path.suffix.lower().removeprefix(".") or "svg"
    if ending not in ("svg", "png", "pdf"):
        raise UserError(f"{path}: a plot's name ends in .svg, .png or .pdf.")
    return ending


def save(figure: Figure, path: Path) -> None:
    try:
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(path, format=format_of(path))
    except OSError as error:
        raise UserError(f"{path}: cannot write the plot ({error.strerror}).") from None
