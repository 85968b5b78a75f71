"""The output folder of a captioning job."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from groupcap import limits
from groupcap.groups import Status

CAPTION_FILES = re.compile(
    r"captions-\d{5}\.parquet|_run\.json|_report\.html"
    r"|_(failures|queries|evidence|clicks|deleted|inputs|sample)/part-\d{5}\.jsonl\.gz"
)

SAMPLED_GROUPS = limits.REPORT_GROUPS  # in `_sample/`

_EXAMPLES = 10


@dataclass
class Tally:
    """What a summary says of the captions."""

    statuses: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    doubtful: list[str] = field(default_factory=list)  # among the examples
    titles: dict[str, str] = field(default_factory=dict)  # of the examples that are albums

    def add(self, statuses: Counter[str], examples: pa.Table) -> None:
        self.statuses += statuses
        for row in examples.slice(0, _EXAMPLES - len(self.examples)).to_pylist():
            self.examples[row["group_id"]] = row["caption"]
            if row["suggested_title"]:
                self.titles[row["group_id"]] = row["suggested_title"]
            if row["status"] != Status.OK:
                self.doubtful.append(row["group_id"])

    def summary(self) -> dict[str, Any]:
        return {
            "statuses": dict(self.statuses.most_common()),
            "examples": self.examples,
            "doubtful_examples": self.doubtful,
            "example_titles": self.titles,
        }


def examples_of(captions: pa.Table) -> pa.Table:
    captioned = captions.select(["group_id", "caption", "status", "suggested_title"])
    captioned = captioned.filter(captioned["caption"].is_valid())
    return captioned.take(pa.arange(0, min(_EXAMPLES, len(captioned))))


def file_name(number: int) -> str:
    return f"captions-{number:05}.parquet"
