"""Results as text."""

from .results import Figures, Result, Verdict

_HEADINGS = (
    f"  {'':12}{'req/s':>9}{'range':>16}{'CPU us':>8}{'p99 ms':>8}{'bytes':>9}"
    f"{'load core':>11}{'origin':>8}{'logged':>8}{'304':>5}"
)
_NOISY = 0.05


def _figures_line(name: str, figures: Figures, turns: list[Figures]) -> str:
    rates = [turn.rate for turn in turns]
    spread = f"{min(rates) / 1000:.1f}k-{max(rates) / 1000:.1f}k"
    return (
        f"  {name:12}{figures.rate:9,.0f}{spread:>16}{figures.cpu_us:8.1f}{figures.p99_ms:8.2f}"
        f"{figures.bytes:9,.0f}{figures.load_core:11.0%}{figures.from_origin:8.1%}{figures.logged:8.0%}"
        f"{figures.unchanged:5.0%}"
    )


def _verdict_line(verdict: Verdict) -> str:
    return (
        f"  {'met   ' if verdict.met else 'MISSED'} {verdict.value:.2f} {verdict.unit} {verdict.what}"
        f" (target: {verdict.must_be} {verdict.target:g})"
    )


def text_of(result: Result) -> str:
    lines = [result.title]
    if result.contenders:
        lines.append(_HEADINGS)
    lines += [_figures_line(name, figures, result.turns[name]) for name, figures in result.contenders.items()]
    for name, value in result.details.items():
        lines.append(f"  {name}: {value if isinstance(value, str) else format(round(value, 3), ',')}")
    other_work = max((figures.other_work for figures in result.contenders.values()), default=0)
    if other_work > _NOISY:
        lines.append(f"  Other programs took up to {other_work:.0%} of the server core. Run it again.")
    lines += map(_verdict_line, result.verdicts)
    return "\n".join(lines) + "\n"
