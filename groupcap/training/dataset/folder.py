"""A dataset, and its folder. docs/formats.md describes the files."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from groupcap.errors import InputError
from groupcap.progress import counted
from groupcap.storage import files
from groupcap.storage.formats import read_manifest
from groupcap.storage.scratch import Scratch
from groupcap.storage.staging import SUCCESS, Staging
from groupcap.training.dataset.phrases import PhraseType
from groupcap.training.dataset.pools import (
    FULL,
    REFERENCES,
    SPLITS,
    TARGETS,
    Example,
    Images,
    Pool,
    Splitter,
    fixed_examples,
)

FORMAT_VERSION = 1
DATASET_FILES = re.compile(
    r"dataset\.json|(images|pools|contexts)\.parquet|(train|validation|test)\.jsonl"
    r"|_failures/part-\d+\.jsonl\.gz"
)

_TEXT, _NUMBERS = pa.string(), pa.list_(pa.int32())
_CONTEXTS = pa.schema({"split": _TEXT, "subject": _TEXT, "images": _NUMBERS})
_POOLS = pa.schema(
    dict.fromkeys(["split", "phrase", "type", "subject"], _TEXT)
    | dict.fromkeys(["targets", "votes", "shown"], _NUMBERS)
)


@dataclass(frozen=True)
class Dataset:
    images: pa.Table  # name, address, key, and the words said of it; an image's number is its row
    pools: dict[str, list[Pool]]  # by split; training draws fresh groups from these
    examples: dict[str, list[Example]]  # by split; fixed groups, for scoring and for reading

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the content. The same corpus and options give the same one on any machine."""
        digest = hashlib.sha256()
        for name, words in zip(self.images["name"], self.images["words"], strict=True):
            digest.update(f"{name.as_py()} {words.as_py()}\n".encode())
        for split in SPLITS:
            for pool in self.pools[split]:
                sizes = len(pool.targets), len(pool.shown), len(pool.context)
                digest.update(f"{split} {pool.phrase} {sizes}".encode())
                digest.update(_as_bytes(pool.targets, pool.votes, pool.shown))
            for example in self.examples[split]:
                digest.update(_as_bytes(example.targets, example.references))
        return digest.hexdigest()[:16]

    @property
    def addresses(self) -> pa.Table:
        """Each image's name, address and key: the table that embedding takes."""
        return self.images.drop_columns("words")

    def members(self, split: str) -> Images:
        """The images that are a target of any phrase in the split, ascending."""
        targets = [pool.targets for pool in self.pools[split]]
        return np.unique(np.concatenate([np.empty(0, np.int32), *targets]))

    @property
    def is_split_by_captions(self) -> bool:
        return bool(np.intersect1d(self.members("train"), self.members("test")).size)

    def split_by_captions(self) -> Self:
        """Its training part, divided as the paper divides its data: no phrase is in two splits."""
        splitter = Splitter("captions", held_out=0.1)
        pools = splitter.by_phrase(self.pools["train"])
        examples = {split: list(fixed_examples(pools[split], splitter.seed)) for split in SPLITS}
        return type(self)(self.images, pools, examples)

    def with_only_full_groups(self) -> Self:
        """Labelled groups come in any size. This leaves out those smaller than the paper's."""
        pools = {s: [pool for pool in self.pools[s] if pool.fills(FULL)] for s in SPLITS}
        examples = {
            split: [e for e in own if len(e.targets) >= TARGETS and len(e.references) >= REFERENCES]
            for split, own in self.examples.items()
        }
        return type(self)(self.images, pools, examples)

    def statistics(self) -> dict[str, float]:
        """The figures of the paper's table 1, and the number of different phrases."""
        examples = [example for split in SPLITS for example in self.examples[split]]
        words = [word for example in examples for word in example.phrase.split()]
        used = np.zeros(len(self.images), bool)
        for example in examples:
            used[example.targets] = used[example.references] = True
        return {
            "size": len(examples),
            **{split: len(self.examples[split]) for split in SPLITS},
            "images": int(used.sum()),
            "phrases": len({example.phrase for example in examples}),
            "vocabulary": len(set(words)),
            "average_length": round(len(words) / len(examples), 2),
        }

    def phrase_types(self) -> dict[str, int]:
        """The number of groups of each phrase type, as in the paper's table 5."""
        type_of = {pool.phrase: pool.type for split in SPLITS for pool in self.pools[split]}
        counts = Counter(type_of[each.phrase] for split in SPLITS for each in self.examples[split])
        return {kind.value: counts[kind] for kind in PhraseType}

    def stage(self, staging: Staging, description: dict[str, Any]) -> None:
        pools = [{"split": s, **vars(pool)} for s in SPLITS for pool in self.pools[s]]
        contexts = {(p["split"], p["subject"]): {**p, "images": p["context"]} for p in pools}
        staging.add_table("images.parquet", self.images)
        staging.add_table("pools.parquet", pa.Table.from_pylist(pools, _POOLS))
        staging.add_table("contexts.parquet", pa.Table.from_pylist([*contexts.values()], _CONTEXTS))
        for split in SPLITS:
            staging.add(f"{split}.jsonl", "".join(self._groups_file(split)).encode())
        staging.add_json("dataset.json", {"format_version": FORMAT_VERSION, **description})

    @classmethod
    def read(cls, folder: str) -> Self:
        _check_manifest(folder)
        images = _read_parquet(f"{folder}/images.parquet")
        contexts = {
            (row["split"], row["subject"]): row["images"]
            for row in _rows(_read_parquet(f"{folder}/contexts.parquet"))
        }
        pools: dict[str, list[Pool]] = {split: [] for split in SPLITS}
        for row in _rows(_read_parquet(f"{folder}/pools.parquet")):
            split = row.pop("split")
            pools[split].append(Pool(**row, context=contexts[split, row["subject"]]))
        numbers = {address: n for n, address in enumerate(images["address"].to_pylist())}
        examples = {split: _read_examples(f"{folder}/{split}.jsonl", numbers) for split in SPLITS}
        return cls(images, pools, examples)

    def _groups_file(self, split: str) -> Iterator[str]:
        addresses = self.images["address"].combine_chunks()
        for number, example in enumerate(self.examples[split]):
            group = {
                "group_id": f"{split}-{number}",
                "caption": example.phrase,
                "targets": addresses.take(example.targets).to_pylist(),
                "references": addresses.take(example.references).to_pylist(),
            }
            yield json.dumps(group) + "\n"


def _as_bytes(*numbers: np.ndarray) -> bytes:
    return np.concatenate(numbers).astype("<i4").tobytes()


def _check_manifest(folder: str) -> None:
    if not (files.exists(f"{folder}/{SUCCESS}") and files.exists(f"{folder}/dataset.json")):
        raise InputError(f"{folder} is not a finished dataset; make one with `groupcap build`")
    read_manifest(files.read(f"{folder}/dataset.json"), f"{folder}/dataset.json", FORMAT_VERSION)


def _read_examples(uri: str, numbers: dict[str, int]) -> list[Example]:
    def numbered(addresses: list[str]) -> np.ndarray:
        return np.array([numbers[address] for address in addresses], np.int32)

    try:
        groups = map(json.loads, files.read(uri).splitlines())
        return [
            Example(g["caption"], numbered(g["targets"]), numbered(g["references"])) for g in groups
        ]
    except (ValueError, KeyError) as error:
        raise InputError(f"{uri} is not as `groupcap build` wrote it: {error}") from error


def _read_parquet(uri: str) -> pa.Table:
    try:
        return pq.ParquetFile(pa.BufferReader(files.read(uri))).read()
    except pa.ArrowException as error:
        raise InputError(f"{uri} is damaged: {error}") from error


def _rows(table: pa.Table) -> Iterator[dict[str, Any]]:
    """Like `to_pylist`, but lists stay compact, as arrays."""
    columns = [column.to_numpy() for column in table.columns]
    return (dict(zip(table.column_names, row, strict=True)) for row in zip(*columns, strict=True))


# ---- Say what a corpus or a dataset lacks, in numbers that the user can act on.

_ENOUGH_TO_TRAIN, _ENOUGH_TO_SCORE = 100, 30  # groups

_WITHOUT = {
    "validation": "the last epoch is kept, and the model's confidence is unreliable",
    "test": "the model gets no test score",
}


def why_no_group(scratch: Scratch, min_word_count: int) -> str:
    """From the scratch table `parsed`: how far its commonest phrase is from making a group."""
    query = """
        WITH commonest AS (
            SELECT text, subject, count(DISTINCT image) AS targets
            FROM (SELECT image, unnest(phrases, max_depth := 2) FROM parsed)
            GROUP BY ALL ORDER BY targets DESC, text LIMIT 1)
        SELECT text, subject, targets, count(DISTINCT image) - targets AS others
        FROM commonest JOIN parsed ON list_contains(objects, subject)
        GROUP BY text, subject, targets"""
    need = (
        f"a group needs a phrase said of {TARGETS} training images, and {REFERENCES} more with the "
        f"same subject; and each of its words must be said of {min_word_count} (--min-word-count)."
    )
    if not (best := next(scratch.rows(query), None)):
        return f"{need} No caption has a phrase such as 'red shirt' or 'dog in snow'"
    return (
        f"{need} The commonest phrase, {best['text']!r}, is said of "
        f"{counted(best['targets'], 'images')}, and {best['others']:,} more show "
        f"{best['subject']!r}. Add images, or lower --held-out or --min-word-count"
    )


def lacking(dataset: Dataset) -> list[str]:
    """What will make a model of it, or its scores, doubtful."""
    counts, found = {split: len(each) for split, each in dataset.examples.items()}, []
    if counts["train"] < _ENOUGH_TO_TRAIN:
        phrases = len({pool.phrase for pool in dataset.pools["train"]})
        found.append(
            f"training has only {counted(counts['train'], 'groups')} of "
            f"{counted(phrases, 'phrases')}, and a model can say no other words; "
            f"{_ENOUGH_TO_TRAIN} groups are a start"
        )
    for split, outcome in _WITHOUT.items():
        if not counts[split]:
            found.append(
                f"the {split} split has no group, so {outcome}; add to the input, or build with "
                "a larger --held-out or another --seed"
            )
        elif counts[split] < _ENOUGH_TO_SCORE:
            found.append(
                f"the {split} split has only {counted(counts[split], 'groups')}, so its scores "
                f"are rough; it takes {_ENOUGH_TO_SCORE} or more to tell models apart"
            )
    return found
