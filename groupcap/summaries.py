"""What each job returns. `--json` prints the same fields, and `str()` is the summary for people."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from groupcap.progress import counted

_LAYOUTS = {
    "one owner": "Read as one owner's albums, so each was compared with all the others.",
    "owner/album": "Read as owner/album, so no photos were compared across top-level folders. "
    "If they are all one person's, add --one-owner.",
    "owner column": "Each album was compared with its owner's other albums.",
    "no owner": "The table has no owner column, so no albums were compared. "
    "If they are all one person's, add --one-owner.",
}
_HINTS = {
    "linked_folder": "Linked folders were skipped; --follow-links reads them.",
    "library": "A photo program's own library was skipped. Export its albums as folders, "
    "or give its folder `originals` with --events --one-owner.",
}


def hints_on(skipped: Iterable[str]) -> list[str]:
    return [_HINTS[kind] for kind in skipped if kind in _HINTS]


@dataclass(frozen=True, kw_only=True)
class ImageCounts:
    """Of a job's distinct images: images = embedded + cached + failed."""

    images: int
    embedded: int
    cached: int
    failed: int
    failures: dict[str, int]  # by reason

    def _images_line(self) -> str:
        reasons = f" ({_listed(self.failures)})" if self.failures else ""
        return (
            f"{counted(self.images, 'images')}: {self.embedded:,} embedded, "
            f"{self.cached:,} cached, {self.failed:,} failed{reasons}"
        )


@dataclass(frozen=True, kw_only=True)
class EmbedSummary(ImageCounts):
    store: str
    failure_examples: list[dict[str, str]]  # the first few: image, reason, detail
    seconds: float

    def __str__(self) -> str:
        return _lines(
            self._images_line(),
            *_failed(self.failure_examples),
            f"Features in {self.store} ({self.seconds} s)",
        )


@dataclass(frozen=True, kw_only=True)
class ImmichSummary(ImageCounts):
    version: str  # the server's
    photos: int  # in the user's timeline
    albums: int  # that the user had
    decided: int  # names and covers that were changed in Immich since the last run
    small_events: int  # that get no album
    applied: bool
    changes: list[dict[str, Any]]  # group_id, was (null if new), set, added, unsure
    out: str
    seconds: float

    def __str__(self) -> str:
        new = sum(each["was"] is None for each in self.changes)
        create, change = ("Created", "changed") if self.applied else ("Would create", "change")
        plan = f"{create} {counted(new, 'albums')} and {change} {len(self.changes) - new:,}"
        small = f"Too small for an album (--min-photos): {counted(self.small_events, 'events')}"
        todo = [f"To correct titles: groupcap review {shlex.quote(self.out)}", "Then add --apply."]
        return _lines(
            f"Immich {self.version}: {counted(self.photos, 'photos')}, "
            f"{counted(self.albums, 'albums')}",
            self._images_line(),
            *[f"Kept {counted(self.decided, 'decisions')} made in Immich"] * bool(self.decided),
            *[small] * bool(self.small_events),
            *map(self._line, self.changes),
            f"{plan if self.changes else 'Nothing to change'} ({self.seconds} s)",
            *todo * bool(self.changes and not self.applied),
        )

    @staticmethod
    def _line(change: Mapping[str, Any]) -> str:
        was, name, added = change["was"], change["set"].get("name"), change["added"]
        notes = [counted(added, "photos")] * bool(added) + ["unsure"] * change["unsure"]
        if was is None:
            return f"  create  {name} ({', '.join(notes)})"
        notes = [*sorted(change["set"].keys() - {"name"}), *notes]
        names = " -> ".join(filter(None, [was or "(no name)", name]))
        return f"  change  {names}" + f" ({', '.join(notes)})" * bool(notes)


@dataclass(frozen=True, kw_only=True)
class BuildSummary(ImageCounts):
    out: str
    fingerprint: str
    corpus: dict[str, float]  # the upper half of the paper's table 1
    groups: dict[str, float]  # the lower half
    phrase_types: dict[str, int]  # its table 5
    lacking: list[str]  # what will make a model of it, or its scores, doubtful
    seconds: float

    def __str__(self) -> str:
        return _lines(
            self._images_line(),
            *_table("Per-image captions", self.corpus),
            *_table("Group captions", self.groups),
            *_table("Groups by phrase type", self.phrase_types),
            *(f"Note: {problem}" for problem in self.lacking),
            f"Dataset in {self.out} ({self.seconds} s)",
        )


@dataclass(frozen=True, kw_only=True)
class TrainSummary(ImageCounts):
    model: str  # models:/NAME/VERSION
    run_id: str  # MLflow's
    best_epoch: int
    resumed_from_epoch: int  # 0 for a run that went through in one piece
    validation: dict[str, float]
    test: dict[str, float]
    intervals: dict[str, dict[str, list[float]]]  # 95%, by split and metric
    lacking: list[str]  # as `build` said it
    exact: dict[str, float]  # percent of test groups given their very label: `model` and `lexicon`
    examples: list[dict[str, str]]  # a few validation groups: caption, label
    seconds: float

    def __str__(self) -> str:
        return _lines(
            self._images_line(),
            *_table(
                f"Validation, at epoch {self.best_epoch}",
                self.validation,
                self.intervals["validation"],
            ),
            *_table("Test", self.test, self.intervals["test"]),
            *_beside_labels(self.examples),
            *self._beside_the_lexicon(),
            f"Registered as {self.model} ({self.seconds} s)",
        )

    def _beside_the_lexicon(self) -> Iterator[str]:
        if "lexicon" in self.exact:
            shares = "{model}%, and {lexicon}% from the lexicon".format(**self.exact)
            yield f"Test groups that get their very label: {shares}"
            if self.exact["model"] <= self.exact["lexicon"]:
                yield "This model is no better than the lexicon, which needs no training."
        elif self.exact:
            yield "To compare it with the lexicon: groupcap evaluate DATASET/test.jsonl"


@dataclass(frozen=True, kw_only=True)
class StudySummary(ImageCounts):
    out: str
    run_id: str  # MLflow's, of the parent run
    trainings: int
    reused: int  # of those, from an earlier run
    word_acc: dict[str, float]  # by setting
    verdicts: dict[str, str]  # on each of the paper's claims: holds, reversed or within noise
    seconds: float

    def __str__(self) -> str:
        return _lines(
            self._images_line(),
            f"{counted(self.trainings, 'trainings')}, of which {self.reused:,} were reused",
            *(f"  {verdict:<14}{claim}" for claim, verdict in self.verdicts.items()),
            f"Tables and plots in {self.out}/study.md ({self.seconds} s)",
        )


@dataclass(frozen=True, kw_only=True)
class CaptionSummary(ImageCounts):
    out: str
    model: str
    speed: str  # exact, balanced or fastest
    kind: str  # of input: albums, clicks or groups
    layout: str | None  # for albums, a key of _LAYOUTS
    skipped: dict[str, int]  # files that are no photos, or searches with no click, by kind
    groups: int
    decided: int  # of those, how many have a person's title or other edits
    reviewed: int = 0  # titles that were decided against a known suggestion
    accepted: int = 0  # of those, how many were that suggestion, unchanged
    statuses: dict[str, int]
    fallback: dict[str, Any]  # if there is one: its `model`, and counts of its groups and images
    writer: dict[str, Any]  # if there is one: the fields that docs/writer.md lists
    examples: dict[str, str]  # the first few captions, by group id
    doubtful_examples: list[str]  # the ids of those that have low confidence
    example_titles: dict[str, str]  # the `suggested_title` of those, if they are albums
    searches: int = 0  # a click log's, that have a query and a click
    unlisted: int = 0  # its products, or images, that the catalogue lacks
    queries_only: bool = False  # then it has no groups
    refined: int  # a click log's queries that have refinements
    not_refined: dict[str, int]  # its other queries, by reason
    held_out: dict[str, Any]  # `refinements`, `confirmed` and `lift`, as docs/clicks.md explains
    example_refinements: dict[str, list[str]]  # those of the first few, by key
    failure_examples: list[dict[str, str]]  # the first few: image, reason, detail
    seconds: float

    def __str__(self) -> str:
        return self._report()

    def _report(self, *about_groups: str) -> str:
        statuses = f": {_listed(self.statuses)}" if self.statuses else ""
        lines = [self._images_line(), *_failed(self.failure_examples[:3])]
        if self.failed > 3:
            lines.append("  All are listed in the output's _failures/")
        if self.skipped:
            lines += [f"Skipped: {_listed(self.skipped)}", *hints_on(self.skipped)]
        if self.layout:
            lines.append(_LAYOUTS[self.layout])
        if self.unlisted:
            lines.append(f"Not in the catalogue: {counted(self.unlisted, 'products')}")
        if self.queries_only:
            lines.append(f"Searches with a click: {self.searches:,}")
        else:
            lines += [counted(self.groups, "groups") + statuses, *about_groups]
        if self.decided:
            lines.append(f"With a person's decision: {self.decided:,}")
        if self.reviewed:
            share = f"{self.accepted:,} of {self.reviewed:,} ({self.accepted / self.reviewed:.0%})"
            lines.append(f"Reviewed titles that were accepted unchanged: {share}")
        if self.fallback:
            lines.append("Left to {model}: {groups:,}".format(**self.fallback))
        lines += self._writer_lines() if self.writer else []
        lines += self._refinements() if self.kind == "clicks" else self._captions()
        made = "Refinements" if self.queries_only else "Captions"
        lines.append(f"{made} by {self.model} in {self.out} ({self.seconds} s)")
        command = "report" if self.kind == "groups" else "review"
        lines.append(f"To see them beside the photos: groupcap {command} {shlex.quote(self.out)}")
        return _lines(*lines)

    def _writer_lines(self) -> Iterator[str]:
        said = self.writer
        tokens = said["prompt_tokens"] + said["completion_tokens"]
        refused = f"; refused: {_listed(said['refused'])}" if said["refused"] else ""
        yield (
            f"Writer {said['model']}: {counted(said['answered'], 'albums')} asked about "
            f"({tokens:,} tokens, {said['seconds']} s); {said['passed']:,} passed{refused}"
        )
        if said["failed"]:
            yield f"  {counted(said['failed'], 'requests')} failed: {said['failure']}"
        if said["waiting"]:
            yield f"  Still to ask about, in the next run: {counted(said['waiting'], 'albums')}"

    def _captions(self) -> Iterator[str]:
        for group, caption in self.examples.items():
            doubt = " (low confidence)" * (group in self.doubtful_examples)
            yield f"  {group}: {self.example_titles.get(group) or caption}{doubt}"
        if self.examples and self.groups > len(self.examples):
            yield f"  and {self.groups - len(self.examples):,} more"

    def _refinements(self) -> Iterator[str]:
        yield f"Queries with refinements: {self.refined:,}"
        yield from (
            f"  {key}: {', '.join(found)}" for key, found in self.example_refinements.items()
        )
        if self.not_refined:
            yield f"Queries with none: {_listed(self.not_refined)}"
        if self.held_out:
            yield (
                "Found without a fifth of the searches, {confirmed:,} of {refinements:,} "
                "refinements held in that fifth, with {lift} times the usual clicks"
            ).format(**self.held_out)


_TO_SEND = (
    "Albums to send to {model} at {url}: at most {to_send:,}. Each as up to 8 small photos with no "
    "metadata, its month, its place unless that is home, its language and its neighbours' titles"
)


@dataclass(frozen=True, kw_only=True)
class NightlySummary(CaptionSummary):
    """After a dry run, the counts are what a run would give if it could read every image."""

    date: str
    previous_date: str | None  # the last published one, which `change` compares with
    captioned: int  # groups = captioned + carried_over
    carried_over: int
    changes: dict[str, int]  # by `change`; a dry run knows only `new`
    example_changes: list[dict[str, str]]  # up to 50 titles that changed: group_id, old, new
    deleted: int
    dry_run: bool
    run_id: str | None  # MLflow's
    stage_seconds: dict[str, float]

    def __str__(self) -> str:
        since = f"Since {self.previous_date}" if self.previous_date else "With no earlier date"
        changes = f"{since}: {_listed(self.changes | {'deleted': self.deleted})}"
        if not self.dry_run:
            return self._report(
                f"{changes} ({self.captioned:,} captioned, {self.carried_over:,} carried over)",
                *("  {group_id}: {old} -> {new}".format(**row) for row in self.example_changes[:5]),
            )
        groups = (
            f"{counted(self.groups, 'groups')}: {self.captioned:,} to caption, "
            f"{self.carried_over:,} to carry over"
        )
        made = "refinements" if self.queries_only else "captions"
        return _lines(
            f"{counted(self.images, 'images')}: {self.embedded:,} to embed, "
            f"{self.cached:,} cached, {self.failed:,} known to fail",
            *[f"Searches with a click: {self.searches:,}"] * (self.kind == "clicks"),
            *[groups, changes] * (not self.queries_only),
            *([_TO_SEND.format(**self.writer)] if self.writer else []),
            f"Dry run: {made} by {self.model} would go to {self.out}",
            *(["Fewer are embedded if some prove to be copies"] * bool(self.embedded)),
        )


@dataclass(frozen=True, kw_only=True)
class ReportSummary:
    out: str  # the page
    images: str | None  # the folder that the paths in its download start at
    noun: str  # what it shows: groups or refinements
    groups: int  # how many of them there are
    shown: int  # of those
    failures: dict[str, int]  # of the photos that it wanted, by reason
    megabytes: float
    seconds: float

    def __str__(self) -> str:
        shown = f"{self.shown:,} of " * (self.shown < self.groups) + counted(self.groups, self.noun)
        root = self.images and shlex.quote(self.images)
        hint = "; for your own hosts, add --allow-host" * ("blocked" in self.failures)
        return _lines(
            *([f"Photos left out: {_listed(self.failures)}{hint}"] if self.failures else []),
            f"A page of {shown} in {self.out} ({self.megabytes} MB, {self.seconds} s)",
            *([f"To score or train on its download, add --images {root}"] if root else []),
        )


@dataclass(frozen=True, kw_only=True)
class ReviewSummary:
    decisions: str  # their folder
    noun: str  # what was reviewed: albums or refinements
    groups: int  # how many of them there are
    decided: int  # of those, how many have a person's title or verdict
    saved: int  # decisions, in this sitting
    seconds: float

    def __str__(self) -> str:
        return _lines(
            f"Reviewed: {self.decided:,} of {counted(self.groups, self.noun)}",
            f"{counted(self.saved, 'decisions')} saved in {self.decisions}, for the next run",
        )


@dataclass(frozen=True, kw_only=True)
class PrefetchSummary:
    fetched: dict[str, str]  # where each thing is
    seconds: float

    def __str__(self) -> str:
        rows = [f"  {name:<26}{place}" for name, place in self.fetched.items()]
        return _lines(f"On this machine ({self.seconds} s)", *rows)


@dataclass(frozen=True, kw_only=True)
class EvaluateSummary(ImageCounts):
    model: str
    groups: int  # that were scored
    unlabelled: int  # and so were not
    scores: dict[str, float]
    intervals: dict[str, list[float]]  # 95%; empty with under five different labels
    left_out: dict[str, str]  # metrics that could not be computed, and why
    examples: list[dict[str, str]]  # the first few: caption, label
    seconds: float

    def __str__(self) -> str:
        skipped = f" ({self.unlabelled:,} more have no caption)" if self.unlabelled else ""
        return _lines(
            self._images_line(),
            *_table(
                f"{self.model} on {counted(self.groups, 'groups')}{skipped}",
                self.scores,
                self.intervals,
            ),
            *(f"{metric} is left out: {why}" for metric, why in self.left_out.items()),
            *_beside_labels(self.examples),
        )


@dataclass(frozen=True, kw_only=True)
class RegisterSummary:
    model: str  # models:/NAME/VERSION
    source: str  # what was registered
    seconds: float

    def __str__(self) -> str:
        return f"Registered {self.source} as {self.model} ({self.seconds} s)"


@dataclass(frozen=True, kw_only=True)
class PromoteSummary:
    promoted: bool
    forced: bool  # it was promoted without having passed the gate
    champion: str  # afterwards
    metric: str
    scores: dict[str, float]  # by model
    lead_interval: list[float] | None  # 95%, of how much better it scores than the champion did
    seconds: float

    def __str__(self) -> str:
        verdict = "is now" if self.promoted else "remains"
        lead = "Its lead lies between {:.3f} and {:.3f} (95%)"
        return _lines(
            *_table(self.metric, self.scores),
            *([lead.format(*self.lead_interval)] if self.lead_interval else []),
            f"{self.champion} {verdict} the champion" + ", by --force" * self.forced,
        )


@dataclass(frozen=True, kw_only=True)
class RollbackSummary:
    champion: str
    previous: str

    def __str__(self) -> str:
        return f"{self.champion} is the champion again, in place of {self.previous}"


@dataclass(frozen=True, kw_only=True)
class ForgetSummary:
    store: str
    erased: dict[str, int]  # rows, by encoder
    elsewhere: int  # other addresses whose rows went too, since they share an `image_id`
    copies: int  # other addresses whose rows went too, since their files have the same bytes
    erased_from_output: dict[str, int]  # albums' `rows` in all nights, `decisions` and `pages`
    unmatched: list[str]  # the addresses and owners of which there was nothing

    def __str__(self) -> str:
        others = f"That includes {counted(self.elsewhere, 'other images')} with the same image_id"
        copies = (
            f"That includes the same bytes at {counted(self.copies, 'other places')}. "
            "A copy that still exists is embedded again when a job needs it"
        )
        return _lines(
            *_table(f"Rows erased from {self.store}", self.erased),
            *([others] if self.elsewhere else []),
            *([copies] if self.copies else []),
            *_table("Erased from the output", self.erased_from_output),
            *(f"Nothing was stored for {address}" for address in self.unmatched),
        )


@dataclass(frozen=True, kw_only=True)
class DemoSummary:
    albums: str  # their folder
    out: str
    report: str  # the page
    titles: dict[str, str]  # by album
    photos: dict[str, list[str]]  # likewise
    seconds: float

    def __str__(self) -> str:
        width = max(map(len, self.titles.values()), default=0)
        rows = [
            f"  {album}  {title:<{width}}  {counted(len(self.photos.get(album, [])), 'photos')}"
            for album, title in self.titles.items()
        ]
        return _lines(
            f"Titles for the albums in {self.albums} ({self.seconds} s)",
            *rows,
            f"To see them beside the photos, open {self.report}",
            "For your own photos: groupcap caption ~/Pictures --one-owner --out titles",
        )


def _lines(*lines: str) -> str:
    """Ids and file names come from strangers, and must not reach the terminal as commands."""
    return "\n".join(re.sub(r"[\x00-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", s) for s in lines)


def _failed(examples: list[dict[str, str]]) -> list[str]:
    return [f"  {row['image']}: {row['detail']}" for row in examples]


def _beside_labels(examples: list[dict[str, str]]) -> list[str]:
    rows = [f"  {row['caption']:<32}{row['label']}" for row in examples]
    return [f"{'A few captions':<34}and their labels", *rows] if rows else []


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _table(
    title: str, figures: Mapping[str, float], intervals: Mapping[str, list[float]] | None = None
) -> list[str]:
    ranges = {
        name: f"   {low:.3g} to {high:.3g}" for name, (low, high) in (intervals or {}).items()
    }
    rows = [
        f"  {name:<22}{round(value, 3):>10,}{ranges.get(name, '')}"
        for name, value in figures.items()
    ]
    if intervals is not None:
        title += ", with 95% intervals" if intervals else " (too few labels for intervals)"
    return [title, *rows] if rows else []
