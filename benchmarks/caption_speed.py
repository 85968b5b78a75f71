"""Groups that a captioner describes in a CPU second, once their features are in memory.

The features are embedded first if the store lacks them. Run it with OMP_NUM_THREADS=1.
"""

import argparse
import json
import time

import groupcap
from groupcap.captioners.describe import describe_groups
from groupcap.commands.models import resolve_model
from groupcap.store.speeds import store_for
from tests.support.reading import GroupsIn

ROUNDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("groups", help="a groups file")
    parser.add_argument("--model", default="lexicon")
    args = parser.parse_args()
    model = resolve_model(args.model)
    groupcap.embed(args.groups, encoder=model.encoder.name, speed=model.encoder.speed)
    groups = [
        {
            "targets": [image._asdict() for image in group.targets],
            "references": [image._asdict() for image in group.references],
        }
        for group in GroupsIn(args.groups)
    ]
    keys = {image["key"] for group in groups for side in group.values() for image in side}
    features, captioner = store_for(model.encoder).read(keys), model.captioner()
    started = time.process_time()
    for _ in range(ROUNDS):
        describe_groups(groups, features, captioner)
    rate = ROUNDS * len(groups) / (time.process_time() - started)
    print(json.dumps({"model": model.name, "groups_per_cpu_second": round(rate)}))


if __name__ == "__main__":
    main()
