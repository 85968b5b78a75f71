"""Captioned corpus -> features and scene graphs -> pools of images -> dataset."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import pyarrow as pa

from groupcap.commands import takes
from groupcap.encoders.encoder import find_encoder
from groupcap.errors import InputError
from groupcap.groups import Group
from groupcap.inputs.corpora import OpenCorpus, open_corpus
from groupcap.inputs.inputs import is_groups_file, open_groups
from groupcap.inputs.options import ReadOptions
from groupcap.job.grouping import load_groups
from groupcap.job.images import embed_mentions, failure_rows
from groupcap.job.job import open_small_job
from groupcap.options import AlbumOptions, BuildOptions, Resources
from groupcap.photos.address import ImageRef
from groupcap.photos.policy import ReadPolicy
from groupcap.progress import Progress, Stopwatch, counted, log
from groupcap.review.outputs import Output
from groupcap.runtime.workers import Workers
from groupcap.storage import files
from groupcap.storage.files import Location
from groupcap.storage.scratch import Scratch, batched, open_scratch
from groupcap.storage.staging import open_staging
from groupcap.store.speeds import store_for
from groupcap.summaries import BuildSummary
from groupcap.training.dataset.folder import DATASET_FILES, Dataset, lacking, why_no_group
from groupcap.training.dataset.grouping import (
    PARSED_SCHEMA,
    Corpus,
    find_pools,
    parse_products,
    parse_table,
    words_said,
)
from groupcap.training.dataset.labelled import dataset_of
from groupcap.training.dataset.pools import FULL, SMALL, SPLITS, Shape, Splitter, fixed_examples
from groupcap.training.dataset.titled import titled_groups
from groupcap.training.parser import spacy_model

_CAPTIONS_A_BLOCK = 1000
_BLOCKS_IN_MEMORY = 4096
_CAPTIONS_WORTH_RAY = 20_000  # fewer are done sooner than Ray could start and share them


@takes(BuildOptions)
def build(options: BuildOptions) -> BuildSummary:
    """Make a dataset from captioned images, a catalogue, labelled groups, or an output's decisions.

    The images are embedded first, so that only those that can be read are grouped.
    """
    clock, corpus, min_word_count = Stopwatch(), options.corpus, options.min_word_count
    splitter = Splitter(options.split, options.held_out, options.seed)
    policy = ReadPolicy.of(options, for_training=True)
    feature_store = store_for(find_encoder(options.encoder), options.speed, options.store)
    reading = ReadOptions.of(options)
    groups = _labelled(corpus, reading, options.writer_titles)
    out = files.destination(options.out)
    with open_staging(out, DATASET_FILES) as staging, open_scratch() as scratch:
        packs = f"{staging.folder}/_images"
        source = OpenCorpus(_rows(groups), False) if groups else open_corpus(corpus, reading, packs)
        captions = Corpus(source.rows, scratch)
        if not scratch.value("SELECT count(*) FROM corpus"):
            raise InputError(f"{corpus} has no rows")
        if source.is_catalogue and not scratch.value("SELECT max(caption) FROM corpus"):
            raise InputError(
                f"{corpus} has categories but no attributes; add a column such as colour, "
                "material or attributes, or one of captions"
            )
        if not groups and not source.is_catalogue:
            spacy_model.ensure()
        with open_small_job() as job:
            stored = embed_mentions(job, captions.images(), feature_store, policy)
            readable = captions.keep(stored.found.tables())
            failures = (row for each in stored.failures.tables() for row in failure_rows(each))
            staging.add_side_table("_failures", failures)
            if groups:
                dataset = dataset_of(groups, readable, splitter, captions.numbers())
            else:
                scratch.load("parsed", PARSED_SCHEMA, _parse(captions, source.is_catalogue))
                by_phrases = partial(_by_phrases, readable, scratch, splitter, min_word_count)
                dataset = by_phrases(FULL)
                if source.is_catalogue and lacking(dataset):
                    dataset = by_phrases(SMALL)
        if not dataset.pools["train"]:
            advice = "add groups, or lower --held-out"
            raise InputError(
                f"the input, with {counted(len(readable), 'readable images')}, gives no training "
                f"group: {advice if groups else why_no_group(scratch, min_word_count)}"
            )
        summary = BuildSummary(
            **asdict(stored.counts()),
            out=staging.folder,
            fingerprint=dataset.fingerprint,
            corpus={} if groups else captions.statistics(),
            groups=dataset.statistics(),
            phrase_types={} if groups else dataset.phrase_types(),
            lacking=lacking(dataset),
            seconds=clock.seconds(),
        )
        names = ["split", "held_out", "min_word_count", "seed"]
        recorded = {name: getattr(options, name) for name in names}
        dataset.stage(staging, {"options": recorded, **asdict(summary)})
        staging.publish()
    return summary


def _labelled(source: Location, reading: ReadOptions, with_writer: bool) -> list[Group]:
    """The groups of an output or a groups file, and none for a corpus."""
    if files.is_folder(uri := files.absolute(source)) and Output.is_at(uri):
        return titled_groups(Output.find(uri), with_writer)
    if with_writer:
        raise InputError(f"--writer-titles is for the output of caption or nightly, not {source}")
    if not is_groups_file(source, reading):
        return []
    groups, skipped, _ = load_groups(
        open_groups(source, reading), AlbumOptions(), only_labelled=True
    )
    if not groups:
        raise InputError(f"{source}: no group has a caption to learn from")
    if unlabelled := skipped["unlabelled"]:
        log.warning(f"left out for want of a caption: {counted(unlabelled, 'groups')}")
    return groups


def _rows(groups: list[Group]) -> Iterator[tuple[ImageRef, str]]:
    return ((image, "") for group in groups for image in group.targets + group.references)


def _by_phrases(
    images: pa.Table, scratch: Scratch, splitter: Splitter, min_word_count: int, least: Shape
) -> Dataset:
    pools = find_pools(scratch, images["name"], splitter, min_word_count, least)
    examples = {name: list(fixed_examples(pools[name], splitter.seed)) for name in SPLITS}
    words = words_said(scratch, (pool.phrase for name in SPLITS for pool in pools[name]))
    return Dataset(images.append_column("words", words), pools, examples)


def _parse(corpus: Corpus, is_catalogue: bool) -> Iterator[pa.Table]:
    if is_catalogue:
        yield from map(parse_products, corpus.captions(_CAPTIONS_A_BLOCK))
    if is_catalogue or not (count := corpus.count_captions()):
        return
    with (
        Workers(Resources(), on_ray=count > _CAPTIONS_WORTH_RAY) as workers,
        Progress("parsing", count, "captions") as progress,
    ):
        for blocks in batched(corpus.captions(_CAPTIONS_A_BLOCK), _BLOCKS_IN_MEMORY):
            for parsed in workers.map(parse_table, blocks):
                progress.advance(len(parsed))
                yield parsed
