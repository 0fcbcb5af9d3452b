"""Many records at once, by column, which is how Python keeps up with a large log."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from . import fields
from .column import Column
from .record import Purpose, Record
from .times import parse_times

T = TypeVar("T")

# A format's reading of some lines: cells by field name. It needs "time", "client", "status", and
# either "request" or "target"; the other names are those that Batch.of looks up.
Cells = Mapping[str, Sequence[str] | Column[str]]

# The best last, since each that a line has replaces those before it. Apache's seconds are whole.
_DURATIONS = {"seconds": 1, "nanoseconds": 1e-9, "milliseconds": 1e-3, "microseconds": 1e-6, "origin_time": 1}
_record = partial(tuple.__new__, Record)  # Record._make, without its Python frame


@dataclass(frozen=True)
class Batch:
    time: NDArray[np.float64]
    status: NDArray[np.int64]
    origin_time: NDArray[np.float64]  # NaN where unknown
    client: Column[str]
    method: Column[str]
    target: Column[str]
    agent: Column[str]
    lacks_agent: NDArray[np.bool_]  # a Common line among Combined ones
    host: Column[str]
    content_type: Column[str]
    purpose: Column[Purpose]
    outcome: Column[str]
    reason: Column[str]
    # Few rows' are ever needed, so these two stay as the log spelt them.
    raw_size: Column[str]
    raw_referrer: Column[str]

    @classmethod
    def of(cls, cells: Cells) -> "Batch":
        times = cells["time"]
        if "date" in cells:
            times = list(map(_with_date, _listed(cells["date"]), _listed(times)))
        time = parse_times(times)

        def raw(name: str) -> Column[str]:
            return Column.of(cells.get(name) or Column.filled("", len(time)))

        def column(name: str, meaning: Callable[[str], T]) -> Column[T]:
            return raw(name).map(meaning)

        if "request" in cells:
            request = column("request", fields.request_of)
            method, target = request.map(itemgetter(0)).merged(), request.map(itemgetter(1))
        else:
            method = raw("method") if "method" in cells else Column.filled("GET", len(time))
            targets = _listed(cells["target"])
            if "query" in cells:
                targets = list(map(fields.with_query, targets, _listed(cells["query"])))
            target = Column.of(targets).map(fields.target_of)
        origin_time = np.full(len(time), np.nan)
        for name in filter(cells.__contains__, _DURATIONS):
            seconds = raw(name).array(partial(fields.seconds_of, unit=_DURATIONS[name]), float)
            origin_time = np.where(np.isnan(seconds), origin_time, seconds)
        client = column("client", fields.client_of)
        for name in ("forwarded", "cdn_client"):
            client = column(name, fields.forwarded_client_of).otherwise(client)
        agent = raw("agent")
        return cls(
            time=time,
            status=raw("status").array(fields.number_of, np.int64),
            origin_time=origin_time,
            client=client,
            method=method,
            target=target,
            agent=agent.map(fields.text_of),
            lacks_agent=agent.array(fields.ABSENT.__eq__),
            host=column("host", fields.host_of).otherwise(column("server", fields.host_of)),
            content_type=column("content_type", fields.text_of),
            purpose=column("purpose", fields.purpose_of),
            outcome=column("outcome", fields.text_of),
            reason=column("reason", fields.text_of),
            raw_size=raw("size"),
            raw_referrer=raw("referrer"),
        )

    def __len__(self) -> int:
        return len(self.time)

    def referrers(self, rows: NDArray[np.intp]) -> Column[str]:
        return self.raw_referrer.take(rows).map(fields.text_of)

    def take(self, rows: NDArray[np.intp]) -> "Batch":
        return Batch(**{name: column.take(rows) for name, column in vars(self).items()})

    def records(self) -> Iterator[Record]:
        columns = (
            self.time.tolist(),
            self.client.cells(),
            self.method.cells(),
            self.target.cells(),
            self.status.tolist(),
            self.raw_size.map(fields.number_of).cells(),
            self.raw_referrer.map(fields.text_of).cells(),
            self.agent.cells(),
            self.host.cells(),
            self.content_type.cells(),
            self.purpose.cells(),
            self.outcome.cells(),
            [None if math.isnan(seconds) else seconds for seconds in self.origin_time.tolist()],
        )
        return map(_record, zip(*columns, strict=True))


def _listed(cells: Sequence[str] | Column[str]) -> Sequence[str]:
    return cells.cells() if isinstance(cells, Column) else cells


def _with_date(date: str, time: str) -> str:
    return f"{date}T{time}" if time[2:3] == ":" else time
