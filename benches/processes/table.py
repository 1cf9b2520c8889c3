"""The table that `plants.py` prints."""

from dataclasses import dataclass
from typing import Any

# A `score.Score`, as JSON.
Score = dict[str, Any]

HEADER = [
    *["Task", "Candidate", "Verdict", "Measure", "Controller", "Policy", "Rivals", "Oracle", "Gap closed"],
    *["Limits broken (controller → policy)", "Mean move (controller → policy)", "Seconds"],
]


@dataclass
class Row:
    task: str
    candidate: str
    chosen: bool
    verdict: str
    controller: Score
    policy: Score
    oracle: Score | None
    rivals: dict[str, Score]
    seconds: float

    def cells(self) -> list[str]:
        controller, policy = self.controller["value"], self.policy["value"]
        oracle = gap_closed = ""
        if self.oracle:
            oracle = f"{self.oracle['value']:.4g}"
            gap_closed = f"{(policy - controller) / (self.oracle['value'] - controller):.0%}"
        rivals = "; ".join(
            f"{name} {own['value']:.4g}, past a limit on {max(own['violations'].values()):.1%}"
            for name, own in self.rivals.items()
        )
        candidate = f"**{self.candidate}**" if self.chosen else self.candidate
        return [
            *[self.task, candidate, self.verdict, self.policy["unit"]],
            *[f"{controller:.4g}", f"{policy:.4g}", rivals, oracle, gap_closed],
            *[self.compare("violations", ".2%"), self.compare("movement", ".3g"), f"{self.seconds:.0f}"],
        ]

    def compare(self, figures: str, form: str) -> str:
        before, after = self.controller[figures], self.policy[figures]
        return "; ".join(f"`{name}` {before[name]:{form}} → {after[name]:{form}}" for name in after)


def print_header() -> None:
    print_cells(HEADER)
    print("|---" * len(HEADER) + "|", flush=True)


def print_cells(cells: list[str]) -> None:
    print("|", " | ".join(cells), "|", flush=True)
