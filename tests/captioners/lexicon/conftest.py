"""Real photos, through the real encoder."""

from pathlib import Path

import matplotlib.cbook
import numpy as np
import pytest
import skimage.data
import sklearn.datasets
from PIL import Image, ImageOps
from support.samples import ball, encoded, photo

from groupcap.captioners.describe import describe_rows
from groupcap.commands.models import resolve_model
from groupcap.encoders.encoder import SIGLIP
from groupcap.encoders.engines import CpuEngine
from groupcap.photos.decode import decode


def views(name, path):
    """Three pictures of one scene, too different to be a burst."""
    whole = Image.open(path).convert("RGB")
    width, height = whole.size
    middle = whole.crop((width // 5, height // 8, width * 4 // 5, height * 7 // 8))
    pictures = whole, ImageOps.mirror(middle).rotate(12), ImageOps.grayscale(whole)
    return {f"{name}-{number}": encoded(each) for number, each in enumerate(pictures)}


def photos():
    samples, faces = Path(skimage.data.data_dir), np.load(f"{skimage.data.data_dir}/lfw_subset.npy")
    return {
        **{f"cat{n}": photo("chelsea.png", n) for n in range(3)},
        **{colour: ball(colour) for colour in ("red", "blue", "green")},
        "coffee": photo("coffee.png"),
        "rocket": photo("rocket.jpg"),
        "astronaut": photo("astronaut.png"),
        "photographer": photo("camera.png"),
        "motorcycle": photo("motorcycle_left.png"),
        "grass": photo("grass.png"),
        **views("dahlia", Path(sklearn.datasets.__file__).parent / "images" / "flower.jpg"),
        **views("cycle", samples / "motorcycle_left.png"),
        **views("officer", matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)),
        **{f"face{n}": encoded(Image.fromarray(np.uint8(255 * faces[n]))) for n in range(12)},
        **{
            each: encoded(Image.new("RGB", (320, 240), each)) for each in ("white", "gray", "black")
        },
    }


@pytest.fixture(scope="package")
def features():
    """By the photo's name."""
    named = photos()
    pixels = np.stack([decode(content, SIGLIP.side).pixels for content in named.values()])
    return dict(zip(named, CpuEngine(SIGLIP)(pixels).astype(np.float16), strict=True))


@pytest.fixture(scope="package")
def lexicon():
    return resolve_model("lexicon").captioner()


@pytest.fixture
def describe(features, lexicon):
    def describe(targets, references="", query=None, captioner=lexicon):
        sides = (
            [[list(features).index(n) for n in side.split()]] for side in (targets, references)
        )
        return describe_rows(captioner, np.stack([*features.values()]), *sides, [query])[0]

    return describe
