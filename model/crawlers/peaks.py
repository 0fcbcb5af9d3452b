"""Whether a crawler peak is near, when warming yields. Not in hours.py, which imports numpy."""

from datetime import datetime
from typing import Any

from .tables import HOUR


def peak_within_hour(hours: list[dict[str, Any]], now: float) -> bool:
    """Whether a forecast peak is under way or starts within the hour. `hours` may be some hours old."""
    peaks = (datetime.fromisoformat(hour["start"]).timestamp() for hour in hours if hour["peak"])
    return any(start - HOUR < now < start + HOUR for start in peaks)
