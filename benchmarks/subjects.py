"""Fit the constants by which a subject is chosen, and score them on owners who are left out.

    python -m benchmarks.subjects LABELS

LABELS is JSON Lines. An album has an `owner`, the paths of up to 12 `photos`, and the names of some
subjects that are `good` titles for it, `true` but poor ones, and `false`. This prints IS_TRUE and
IS_GOOD for `groupcap/albums/subjects/findings.py`.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from groupcap.albums.covers import burst_weights
from groupcap.albums.languages import find_language
from groupcap.albums.subjects import findings
from groupcap.albums.subjects.evidence import tree, weigh
from groupcap.captioners.barred import Barred
from groupcap.encoders.encoder import SIGLIP
from groupcap.store.speeds import store_for

VERDICTS = ("false", "true", "good")


def with_features(albums: list[dict], store: str | None) -> list[dict]:
    """From a store that `groupcap embed` has filled."""
    tables = store_for(SIGLIP, root=store).scan(["image", "feature"])
    stored = {row["image"]: row["feature"] for rows in tables for row in rows.to_pylist()}
    for album in albums:
        photos = np.array([stored[path] for path in album["photos"]], np.float32)
        photos /= np.linalg.norm(photos, axis=1, keepdims=True)
        album["seen"] = photos, burst_weights(photos, np.ones(len(photos), bool))
        album["verdicts"] = {name: each for each in VERDICTS for name in album[each]}
        album["signs"] = weigh(*album["seen"]).signs[
            :, [*map(tree().number.get, album["verdicts"])]
        ]
    return albums


def fit(albums: list[dict]) -> tuple[np.ndarray, np.ndarray]:
    signs = np.hstack([album["signs"] for album in albums]).T
    verdicts = np.array([each for album in albums for each in album["verdicts"].values()])
    is_true = verdicts != "false"
    cases = (signs, is_true), (signs[is_true], verdicts[is_true] == "good")
    regression = LogisticRegression(fit_intercept=False, max_iter=1000)
    return tuple(regression.fit(*each).coef_[0].round(2) for each in cases)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--store")
    args = parser.parse_args()
    albums = with_features([*map(json.loads, args.labels.read_text().splitlines())], args.store)
    words, counts = findings.sayable(find_language("en"), Barred.default()), Counter()
    for album in albums:
        others = [each for each in albums if each["owner"] != album["owner"]]
        findings.IS_TRUE, findings.IS_GOOD = fit(others)
        found = findings.Findings(*album["seen"], (), words)
        name = next((each.subject.name for each in found.likely()), None)
        verdict = album["verdicts"].get(name, "unlabelled") if name else "no subject"
        counts.update(
            [verdict, *[f"{verdict} and sure"] * bool(name and found.chance(name) >= findings.SURE)]
        )
    print(json.dumps(dict(sorted(counts.items()))))
    for name, constants in zip(("IS_TRUE", "IS_GOOD"), fit(albums), strict=True):
        print(f"{name} = np.array({constants.tolist()})")


if __name__ == "__main__":
    main()
