"""Notices that history.db was emptied or replaced, so that a model is not retrained on what is left."""

from contextlib import suppress
from pathlib import Path

from ...config.errors import UserError
from ...config.state import StateFolder

_NEARLY = 0.9


def refuse_lost_history(state: StateFolder, requests: int, views: int, model_views: int) -> None:
    """`requests` is `History.requests_ever`, and `views` the people's views that are now among them.

    Fewer views alone are no loss, since a visitor may turn out to be a robot. Nor are fewer requests alone,
    since the logs or another node may have given the views back."""
    known = model_views
    with suppress(OSError, ValueError):
        known = max(known, int(_path(state).read_bytes()))
    if requests < known and views < _NEARLY * model_views:
        raise UserError(
            f"{state.history}: emptied or replaced. It has {views:,} page views and the model was trained on "
            f"{model_views:,}, so the model stays. Restore the file, import your logs again with "
            f"forecache train, or delete {state.model} to start afresh."
        )


def note_trained_on(state: StateFolder, requests: int) -> None:
    """Keeps the history's size at a training in a file of its own, which a loss of history.db leaves."""
    _path(state).touch(0o600)
    _path(state).write_text(f"{requests}\n")


def _path(state: StateFolder) -> Path:
    return state.path / "model.requests"
