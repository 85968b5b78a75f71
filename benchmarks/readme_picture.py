"""Draw the README's picture from what the demo says: each album's highlights under its title.

python -m benchmarks.readme_picture docs/albums.jpg
"""

import sys
from pathlib import Path

import matplotlib
import pyarrow.parquet as pq
from PIL import Image, ImageDraw, ImageFont, ImageOps

import groupcap

FONT = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf")
COLUMNS, GAP, TITLE = 3, 28, 44
COVER, SMALL = (300, 284), (166, 140)
WIDTH, HEIGHT = COVER[0] + 4 + SMALL[0], COVER[1] + TITLE


def main() -> None:
    rows = pq.read_table(groupcap.demo().out).to_pylist()
    size = GAP + COLUMNS * (WIDTH + GAP), GAP // 2 + -(-len(rows) // COLUMNS) * (HEIGHT + GAP // 2)
    sheet = Image.new("RGB", size, "white")
    for number, row in enumerate(rows):
        x = GAP + number % COLUMNS * (WIDTH + GAP)
        y = GAP // 2 + number // COLUMNS * (HEIGHT + GAP // 2)
        places = [(x, y), *((x + COVER[0] + 4, y + n * (SMALL[1] + 4)) for n in range(2))]
        for path, place, shape in zip(
            row["highlights"], places, (COVER, SMALL, SMALL), strict=False
        ):
            sheet.paste(ImageOps.fit(Image.open(path), shape), place)
        font = ImageFont.truetype(FONT, 15)
        ImageDraw.Draw(sheet).text((x, y + COVER[1] + 10), row["suggested_title"], "#222", font)
    sheet.save(sys.argv[1], quality=85)


if __name__ == "__main__":
    main()
