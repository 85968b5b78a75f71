"""Fit and check the lexicon's confidence, from captions that were judged beside their photos.

    python -m benchmarks.calibration sheets GROUPS FOLDER
    python -m benchmarks.calibration fit FOLDER...
    python -m benchmarks.calibration curve FOLDER...

`sheets` captions the groups, whose features must be in the store, and draws them in FOLDER. A
group's `label`, if it has one, is shown as a hint. The judge then writes FOLDER/verdicts.txt, with
a line for each group: its number, and `y` or `n` for each of its parts in order, as in `12 y n`.

A subject is true if at least half of the photos show it; as one of two, if at least two do. A
modifier is true if it holds for at least half of the photos that show the subject.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from sklearn.linear_model import LogisticRegression

from groupcap.captioners.base import GroupBatch
from groupcap.captioners.lexicon.confidence import Calibration
from groupcap.captioners.lexicon.models import built_in
from groupcap.encoders.encoder import SIGLIP
from groupcap.storage.scratch import batched
from groupcap.store.speeds import store_for
from tests.support.reading import GroupsIn

SIDE, LINE, ROWS, COLUMNS = 224, 26, 6, 10


def judged_groups(source: str, store: str | None) -> Iterator[dict]:
    groups, lexicon = GroupsIn(source), built_in().captioner()
    rows = map(json.loads, Path(source).read_text().splitlines())
    hints = {row["group_id"]: row.get("label", "") for row in rows}
    keys = {image.key for group in groups for image in group.targets + group.references}
    features = store_for(SIGLIP, root=store).read(keys)
    targets = [[features.row_of[image.key] for image in group.targets] for group in groups]
    references = [[features.row_of[image.key] for image in group.references] for group in groups]
    batch = GroupBatch.gather(features.vectors, targets, references)
    for group, (_, (best, *_)) in zip(groups, lexicon.judge(batch), strict=True):
        phrase, tables = best.claim.phrase, lexicon.phraser.written.tables
        parts = [part.text for part in best.claim.subjects]
        parts += [tables.modifiers[number].text for number in best.claim.modifiers]
        yield {
            "group_id": group.id,
            "caption": phrase.text,
            "parts": parts,
            "hint": hints[group.id],
            "photos": [image.address for image in group.targets],
            "subjects": best.subjects,
            "modifiers": best.modifiers,
        }


def draw_sheets(groups: list[dict], folder: Path) -> None:
    font = ImageFont.load_default(20)
    for page in batched(enumerate(groups), ROWS):
        columns = min(COLUMNS, max(5, *(len(group["photos"]) for _, group in page)))
        sheet = Image.new("RGB", (columns * SIDE, ROWS * (SIDE + LINE)), "white")
        for row, (number, group) in enumerate(page):
            top = row * (SIDE + LINE)
            parts = " ".join(f"[{part}]" for part in group["parts"])
            text = f"{number}  {group['caption']}   {parts}   {group['hint']}"
            ImageDraw.Draw(sheet).text((4, top + 2), text, "black", font)
            for column, path in enumerate(group["photos"][:columns]):
                photo = ImageOps.contain(Image.open(path).convert("RGB"), (SIDE - 2, SIDE - 2))
                sheet.paste(photo, (column * SIDE, top + LINE))
        sheet.save(folder / f"{page[0][0]:04}.png", compress_level=1)


def with_verdicts(folders: list[Path]) -> Iterator[tuple[dict, list[bool]]]:
    for folder in folders:
        groups = json.loads((folder / "groups.json").read_text())
        for number, *verdicts in map(str.split, (folder / "verdicts.txt").read_text().splitlines()):
            if len(verdicts) != len((group := groups[int(number)])["parts"]):
                raise SystemExit(f"{folder}: group {number} has {len(group['parts'])} parts")
            yield group, [verdict == "y" for verdict in verdicts]


def fit(judged: list[tuple[dict, list[bool]]]) -> Calibration:
    """A modifier's regression learns only from captions whose subject is true."""
    examples = {"subject": [], "modifier": []}
    for group, verdicts in judged:
        count = len(group["subjects"])
        examples["subject"] += zip(group["subjects"], verdicts[:count], strict=True)
        if all(verdicts[:count]):
            examples["modifier"] += zip(group["modifiers"], verdicts[count:], strict=True)
    weights = {}
    for name, pairs in examples.items():
        model = LogisticRegression(C=10, max_iter=1000).fit(*zip(*pairs, strict=True))
        weights[name] = [*model.intercept_.round(2).tolist(), *model.coef_[0].round(2).tolist()]
    return Calibration(**weights)


def curve(judged: list[tuple[dict, list[bool]]]) -> Iterator[dict]:
    chances = np.array([Calibration().chance(g["subjects"], g["modifiers"]) for g, _ in judged])
    is_true = np.array([all(verdicts) for _, verdicts in judged])
    edges = [0, 0.4, 0.65, 0.8, 0.9, 1]
    for number in np.unique(bins := np.digitize(chances, edges[1:-1])):
        yield {
            "confidence": edges[number : number + 2],
            "groups": int((own := bins == number).sum()),
            "mean": round(chances[own].mean(), 2),
            "true": round(is_true[own].mean(), 2),
        }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("step", choices=["sheets", "fit", "curve"])
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--store")
    args = parser.parse_args()
    if args.step == "sheets":
        source, folder = args.paths
        folder.mkdir(parents=True, exist_ok=True)
        groups = list(judged_groups(str(source), args.store))
        (folder / "groups.json").write_text(json.dumps(groups))
        draw_sheets(groups, folder)
    elif args.step == "fit":
        print(json.dumps(asdict(fit(list(with_verdicts(args.paths))))))
    else:
        for row in curve(list(with_verdicts(args.paths))):
            print(json.dumps(row))


if __name__ == "__main__":
    main()
