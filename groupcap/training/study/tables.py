"""The study's results, as tables and plots."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from groupcap.photos.decode import decode
from groupcap.photos.failures import ImageError
from groupcap.photos.fetch import fetch_all
from groupcap.photos.policy import ReadPolicy
from groupcap.training.study.estimates import Estimate, Estimates
from groupcap.training.study.plan import CLAIMS, FULL, NOISES, NOISY, TABLES, Claim

_DECIMALS = {"word_acc": 1, "cider": 2, "wer": 2, "bleu1": 2, "bleu2": 2, "rouge_l": 2}


def tested_claims(estimates: Estimates) -> list[Claim]:
    return [claim for claim in CLAIMS if {claim.better, claim.worse} <= estimates.runs.keys()]


def rows(estimates: Estimates) -> Iterator[dict[str, Any]]:
    for setting, runs in estimates.runs.items():
        for noise in setting.test_noises:
            about = {"setting": setting.name, "seeds": len(runs), "test_noise": noise}
            for metric, estimate in estimates.of(setting, noise).items():
                yield about | {"metric": metric, **estimate._asdict()}


def markdown(estimates: Estimates) -> str:
    full = estimates.runs[FULL][0]
    sections = [
        "# The paper's experiments",
        f"On {len(full.labels):,} test groups of {len(set(full.labels)):,} phrases. Each figure "
        f"has its 95% interval. {_about_seeds(estimates)} No allowance is made for the number of "
        "claims, so one verdict in twenty may be luck.",
        "## The paper's claims",
        _table(["Claim", "Lead in word_acc", "Verdict", "Lead in cider"], _claims(estimates)),
    ]
    for title, settings in TABLES.items():
        body = [
            [setting.name, len(estimates.runs[setting]), *_cells(estimates.of(setting), _DECIMALS)]
            for setting in settings
            if setting in estimates.runs
        ]
        if body:
            sections += [f"## {title}", _table(["Model", "Seeds", *_DECIMALS], body)]
    by_noise = (
        [setting.shape.noise, *(_cells(estimates.of(setting, n), ["word_acc"])[0] for n in NOISES)]
        for setting in NOISY
        if setting in estimates.runs
    )
    parts = ("label", "caption", "from_group", "from_contrast")
    sections += [
        "## Unrelated targets (figure 7)",
        _table(["Trained with", *(f"Tested with {n}" for n in NOISES)], by_noise),
        "![word_acc against unrelated targets](figure7.png)",
        "## Decoding from half of the vector (table 4)",
        _table(
            ["Label", "Both", "Group alone", "Contrast alone"],
            ([group[part] for part in parts] for group in full.illustrations),
        ),
        "## Attention among the targets (figure 5)",
        "![each row is one target's attention](figure5.png)",
    ]
    return "\n\n".join(sections) + "\n"


def _about_seeds(estimates: Estimates) -> str:
    if not estimates.degrees_of_freedom:
        return "With one seed it allows only for the choice of test phrases, and is too narrow."
    return (
        "It allows for the choice of test phrases, and for the spread between the main variants' "
        f"seeds: a standard deviation of {estimates.seed_spread['word_acc']:.1f} in word_acc."
    )


def _claims(estimates: Estimates) -> Iterator[list[str]]:
    for claim in tested_claims(estimates):
        word_acc, cider = _cells(lead := estimates.lead(claim), ["word_acc", "cider"])
        yield [claim.text, word_acc, lead["word_acc"].verdict, cider]


def _cells(figures: dict[str, Estimate], names: Iterable[str]) -> list[str]:
    return [
        "{:z.{n}f} ({:z.{n}f} to {:z.{n}f})".format(*figures[name], n=_DECIMALS[name])
        for name in names
    ]


def _table(header: Sequence[str], body: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *body]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


# ---- The paper's figures 5 and 7, as PNG.

_THUMBNAIL = 96


def noise_figure(estimates: Estimates) -> bytes:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    for setting in filter(estimates.runs.__contains__, NOISY):
        value, low, high = np.array([estimates.of(setting, n)["word_acc"] for n in NOISES]).T
        axes.plot(NOISES, value, marker="o", label=setting.shape.noise)
        axes.fill_between(NOISES, low, high, alpha=0.08)
    axes.set(xlabel="unrelated targets of 5, in testing", ylabel="word_acc", xticks=NOISES)
    axes.legend(title="in training")
    return _png(figure)


def attention_figure(groups: Sequence[dict[str, Any]], policy: ReadPolicy) -> bytes:
    """Each group's matrix, with a target's photo above the column of the attention that it gets."""
    columns = min(4, len(groups))
    rows = -(-len(groups) // columns)
    figure = Figure(figsize=(3.6 * columns, 4.6 * rows), layout="constrained")
    for number, group in enumerate(groups, 1):
        _draw_attention(figure.add_subplot(rows, columns, number), group, policy)
    return _png(figure)


def _draw_attention(axes: Axes, group: dict[str, Any], policy: ReadPolicy) -> None:
    weights = np.array(group["attention"])
    axes.imshow(weights, cmap="Blues", vmin=0, vmax=1)
    for (row, column), weight in np.ndenumerate(weights):
        colour = "white" if weight > 0.6 else "black"
        axes.text(column, row, f"{weight:.2f}", ha="center", va="center", color=colour)
    for column, fetched in fetch_all(group["targets"], policy):
        if not isinstance(fetched, ImageError):  # a photo that has gone leaves a gap
            with suppress(ImageError):
                pixels = decode(fetched.content, _THUMBNAIL).pixels
                axes.imshow(pixels, extent=(column - 0.5, column + 0.5, -0.6, -1.6))
    edge = len(weights) - 0.5
    axes.set(xlim=(-0.5, edge), ylim=(edge, -1.6), title=group["label"])
    axes.set_axis_off()


def _png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    return content.getvalue()
