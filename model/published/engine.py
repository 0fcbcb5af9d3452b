"""The recommendation engine (section 4.2): closest cluster, its Markov model, and rules in doubt."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..visits.sessions import Visits
from .clusters import Clusters
from .markov import Markov, Outcomes
from .rules import Rule, Rules

# The share of probability that each state leaves for the pages that only a shorter one names.
_HELD_BACK = 0.01


class Choices(NamedTuple):
    """What the paper leaves open."""

    clusters: int = 1
    order: int = 2
    support: int = 2  # a state seen less often is pruned
    margin: float = 0.1  # the least lead of the likeliest page over the next that is a clear majority
    rule_support: int = 2


class Advice(NamedTuple):
    page: int
    probability: float
    cluster: int
    state: tuple[int, ...]
    rule: Rule | None = None

    def why(self, pages: Sequence[str]) -> str:
        state = "state " + " > ".join(pages[page] for page in self.state) if self.state else "no state"
        reason = f"cluster {self.cluster + 1}, {state}"
        if self.rule:
            reason += f", rule from {pages[self.rule.earlier]} with confidence {self.rule.confidence:.0%}"
        return reason


class Patterns:
    """What is mined for one number of clusters. A state's rules are made when it is first in doubt."""

    def __init__(self, visits: Visits, groups: Array, clusters: int) -> None:
        self.clusters = Clusters.find(visits, groups, clusters)
        cluster = self.clusters.of_visit[visits.number]
        self.chains = [Markov(visits[cluster == each]) for each in range(self.clusters.centres.shape[1])]
        self.rules = lru_cache(maxsize=4096)(self._rules)

    def _rules(self, cluster: int, state: tuple[int, ...]) -> Rules:
        chain = self.chains[cluster]
        steps = chain.steps_after(state) if state else np.flatnonzero(~chain.visits.begins)
        return Rules(chain.visits, steps, len(state))


class Engine(NamedTuple):
    patterns: Patterns
    choices: Choices
    uses_rules: bool = True

    def recommend(self, history: Sequence[int], top: int) -> list[Advice]:
        """Probabilities are given that the visitor clicks on: the paper has no notion of leaving."""
        return list(islice(self._advice(history, top), top))

    def states(self, pruned: bool = True) -> int:
        support = self.choices.support if pruned else 1
        return sum(chain.states(self.choices.order, support) for chain in self.patterns.chains)

    def _advice(self, history: Sequence[int], top: int) -> Iterator[Advice]:
        """The paper names one page. Shorter states, and then rules, fill the rest of a longer list."""
        cluster = self.patterns.clusters.closest(history)
        named, mass = {history[-1]}, 1.0
        matches = self.patterns.chains[cluster].matches(history, self.choices.order, self.choices.support)
        for state, outcomes in matches:
            rules = self._rules(cluster, state, history) if self._in_doubt(outcomes) else {}
            # Rules reorder the pages, and each place keeps the probability that the state gave it.
            ranked = dict.fromkeys([*islice(rules, 1), *outcomes.pages[: top + len(named)]])
            for page, count in zip(ranked, outcomes.counts, strict=False):
                if page not in named:
                    named.add(page)
                    share = count / outcomes.total * (1 - _HELD_BACK)
                    rule = rules[page] if rules and page == next(iter(rules)) else None
                    yield Advice(page, mass * share, cluster, state, rule)
            mass *= min(_HELD_BACK, outcomes.counts[-1] / outcomes.total * (1 - _HELD_BACK))
        rules = self._rules(cluster, (), history)
        total = max(1, sum(rule.confidence for rule in rules.values())) / (1 - _HELD_BACK)
        for page, rule in rules.items():
            if page not in named:
                yield Advice(page, mass * rule.confidence / total, cluster, (), rule)

    def _in_doubt(self, outcomes: Outcomes) -> bool:
        first, second = [*outcomes.counts[:2], 0][:2]
        return second > 0 and (first - second) / outcomes.total < self.choices.margin

    def _rules(self, cluster: int, state: tuple[int, ...], history: Sequence[int]) -> dict[int, Rule]:
        if not self.uses_rules:
            return {}
        matching = self.patterns.rules(cluster, state).matching(history, self.choices.rule_support)
        return {rule.page: rule for rule in matching}
