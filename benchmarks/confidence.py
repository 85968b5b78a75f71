"""How often a model marks groups `low_confidence`: ordinary ones, and ones with random targets.

    python -m benchmarks.confidence GROUPS [--model MODEL] [--images ROOT]

The groups' features must be in the store, as after `groupcap caption GROUPS --model MODEL`. Random
targets are drawn from all the file's images, and tried with the group's references and with none.
"""

import argparse
import json

import numpy as np

from groupcap.captioners.describe import describe_rows
from groupcap.commands.models import resolve_model
from groupcap.store.speeds import store_for
from tests.support.reading import GroupsIn


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("groups")
    parser.add_argument("--model", default="lexicon")
    parser.add_argument("--images")
    args = parser.parse_args()
    model, groups = resolve_model(args.model), list(GroupsIn(args.groups, args.images))
    keys = sorted({image.key for group in groups for image in group.targets + group.references})
    features, captioner = store_for(model.encoder).read(keys), model.captioner()
    targets = [[features.row_of[image.key] for image in group.targets] for group in groups]
    references = [[features.row_of[image.key] for image in group.references] for group in groups]
    rng, rows = np.random.default_rng(0), [features.row_of[key] for key in keys]
    mixed = [rng.choice(rows, len(own), replace=False) for own in targets]

    def marked(ours: list, theirs: list) -> float:
        described = describe_rows(captioner, features.vectors, ours, theirs)
        doubts = [found[0].confidence < captioner.low_confidence for found in described]
        return round(100 * np.mean(doubts), 1)

    none = [[]] * len(groups)
    result = {
        "ordinary": marked(targets, references),
        "ordinary, no references": marked(targets, none),
        "random": marked(mixed, references),
        "random, no references": marked(mixed, none),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
