"""The trainings behind the paper's tables and figures, and the claims that it draws from them."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from groupcap.captioners.network.network import VARIANTS
from groupcap.training.dataset.pools import Shape
from groupcap.training.recipe import Recipe

NOISES = range(5)


@dataclass(frozen=True)
class Setting:
    """What is trained. By default, the paper's full model."""

    variant: str = "sa+contrast"
    block: str = "norm"
    shape: Shape = Shape()  # noqa: RUF009 (immutable)
    unseen_phrases: bool = False  # the paper's split

    @property
    def name(self) -> str:
        shape = self.shape
        details = {
            "literal": self.block == "literal",
            f"tgt{shape.targets} + ref{shape.references}": replace(shape, noise=0) != Shape(),
            f"noise {shape.noise}": shape.noise > 0,
            "unseen phrases": self.unseen_phrases,
        }
        return ", ".join([self.variant, *filter(details.get, details)])

    @property
    def test_noises(self) -> range:
        return NOISES if self in NOISY else range(1)


class Trial(NamedTuple):
    setting: Setting
    seed: int

    @property
    def name(self) -> str:
        return f"{self.setting.name}, seed {self.seed}"

    def recipe(self, base: Recipe) -> Recipe:
        plain, setting = base.plain(), self.setting
        architecture = replace(plain.architecture, variant=setting.variant, block=setting.block)
        return replace(plain, architecture=architecture, shape=setting.shape, seed=self.seed)


def sized(targets: int, references: int) -> Setting:
    return Setting(shape=Shape(targets, references))


FULL = Setting()
MAIN = [Setting(name) for name in ("average", "sa", "average+contrast", "sa+contrast")]
NOISY = [Setting(shape=Shape(noise=count)) for count in NOISES]
UNSEEN = [replace(setting, unseen_phrases=True) for setting in MAIN]

TABLES = {
    "Variants (tables 2 and 7)": [*map(Setting, VARIANTS), Setting(block="literal")],
    "Targets and references (tables 3 and 6)": [
        *(sized(targets, 15) for targets in (0, 1, 3)),
        *(sized(5, references) for references in (0, 5, 10, 15)),
    ],
    "Phrases that training never saw (the paper's split)": UNSEEN,
}


def trials(seeds: int, with_unseen: bool) -> list[Trial]:
    settings = dict.fromkeys([*(each for table in TABLES.values() for each in table), *NOISY])
    return [
        Trial(setting, seed)
        for setting in settings
        if with_unseen or not setting.unseen_phrases
        for seed in range(seeds if setting in MAIN else 1)
    ]


class Claim(NamedTuple):
    text: str
    better: Setting
    worse: Setting
    test_noise: int = 0


def _beats(better: str, worse: str) -> Claim:
    return Claim(f"{better} beats {worse}", Setting(better), Setting(worse))


CLAIMS = [
    _beats("average", "per-image"),
    _beats("sa", "average"),
    _beats("average+contrast", "average"),
    _beats("sa+contrast", "sa"),
    _beats("sa+contrast", "average"),
    _beats("sa", "attenall"),
    _beats("sa", "sa+ca"),
    _beats("sa+nca", "sa+ca"),
    _beats("sa+contrast", "sa+contrast1"),
    _beats("sa+contrast", "sa+contrast2"),
    Claim("1 target beats none", sized(1, 15), sized(0, 15)),
    Claim("3 targets beat 1", sized(3, 15), sized(1, 15)),
    Claim("5 targets beat 3", FULL, sized(3, 15)),
    Claim("5 references beat none", sized(5, 5), sized(5, 0)),
    Claim("10 references beat 5", sized(5, 10), sized(5, 5)),
    Claim("15 references beat none", FULL, sized(5, 0)),
    Claim("training with 3 unrelated targets helps when testing with 3", NOISY[3], FULL, 3),
    Claim("training with 3 unrelated targets hurts when testing with none", FULL, NOISY[3]),
    Claim("sa+contrast beats average on unseen phrases", UNSEEN[3], UNSEEN[0]),
]
