import io

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageFilter, PngImagePlugin
from support.libraries import CANYONS, SYDNEY, tagged
from support.samples import encoded
from support.xmp import packet

from groupcap.photos.dates import date_in_name
from groupcap.photos.decode import decode
from groupcap.photos.exif import tags_in
from groupcap.photos.facts import facts_of
from groupcap.photos.failures import ImageError, Reason
from groupcap.photos.headers import read_headers

TAG = ExifTags.Base


def facts(content):
    return facts_of(decode(content, 224), content)


@pytest.mark.parametrize(
    ("tags", "taken"),
    [
        ({TAG.DateTimeOriginal: "2021-07-04 10:00:00"}, "2021-07-04 10:00:00"),
        ({TAG.DateTimeOriginal: "2021:07:04 24:30:00"}, "2021-07-04 00:30:00"),
        ({TAG.DateTimeDigitized: "2021:07:04 10:00:00"}, "2021-07-04 10:00:00"),
        ({TAG.DateTimeOriginal: "1970:01:01 01:00:00"}, "None"),
        ({TAG.DateTimeOriginal: "2000:01:01 00:00:00"}, "None"),
        ({TAG.DateTimeOriginal: "2000:01:01 00:05:00"}, "2000-01-01 00:05:00"),
        ({TAG.DateTimeOriginal: "0001:01:01 00:00:00"}, "None"),
        ({TAG.DateTimeOriginal: "4501:01:01 00:00:00"}, "None"),
        (
            {
                TAG.DateTimeOriginal: "0000:00:00 00:00:00",
                TAG.DateTimeDigitized: "2021:07:04 10:00",
            },
            "2021-07-04 10:00:00",
        ),
    ],
)
def test_placeholder_dates_are_ignored_and_other_tags_used(tags, taken):
    (exif := Image.Exif()).get_ifd(ExifTags.IFD.Exif).update(tags)
    content = encoded(Image.new("RGB", (64, 64)), exif=exif)
    assert str(facts(content)["taken"]) == str(tags_in(content).taken) == taken


@pytest.mark.parametrize(
    ("name", "taken"),
    [
        ("a/IMG-20220121-WA0004.jpg", "2022-01-21 00:00:00"),
        ("PXL_20230704_183005123.jpg", "2023-07-04 18:30:05"),
        ("Screenshot 2021-07-04 at 6.30.05 PM.png", "2021-07-04 18:30:05"),
        ("2021-07-04/IMG_1234.jpg", "None"),
        ("3f20220121ab.jpg", "None"),
        ("IMG_20221399.jpg", "None"),
        ("Scan_20230312_0001.jpg", "None"),
        ("img20230312_14001234.jpg", "None"),
        ("Tuscany 2021-07-04.jpg", "2021-07-04 00:00:00"),
    ],
)
def test_a_date_in_a_name(name, taken):
    assert str(date_in_name(name)) == taken


def test_a_position_is_read_and_never_shown():
    content = tagged(CANYONS[0], position=SYDNEY)
    found = facts(content)
    assert (found["latitude"], found["longitude"]) == pytest.approx(SYDNEY, abs=1e-4)
    assert "151" not in repr(tags_in(content))
    assert tags_in(tagged(position=(0, 0))).position is None


def test_blur_and_darkness_are_measured():
    image = Image.open(CANYONS[0])
    sharp, blurred, dark = (
        facts(encoded(each))
        for each in (
            image,
            image.filter(ImageFilter.GaussianBlur(4)),
            image.point(lambda v: v // 6),
        )
    )
    assert blurred["sharpness"] < sharp["sharpness"] / 4
    assert dark["brightness"] < sharp["brightness"] / 4
    assert (sharp["width"], sharp["height"]) == image.size


def test_a_jpeg_may_lack_its_end_marker_but_not_half_of_its_picture():
    content = tagged(CANYONS[0])
    assert np.array_equal(decode(content[:-2], 224).pixels, decode(content, 224).pixels)
    with pytest.raises(ImageError) as error:
        decode(content[: len(content) // 2], 224)
    assert error.value.reason == Reason.CORRUPT


def test_jpeg_xl():
    jpeg = tagged(CANYONS[0], "2021-07-04 10:00", SYDNEY)
    wanted = decode(jpeg, 224).pixels.astype(int)
    plain = imagecodecs.jpegxl_encode(np.asarray(Image.open(io.BytesIO(jpeg))))
    packed = decode(bytes(imagecodecs.jpegxl_encode_jpeg(jpeg)), 224)
    assert abs(decode(bytes(plain), 224).pixels - wanted).mean() < 3
    assert abs(packed.pixels - wanted).mean() < 3
    assert str(packed.taken) == "2021-07-04 10:00:00"


def test_a_raw_file_gives_its_preview():
    """A DNG, whose first picture is the preview and whose second is the sensor's."""
    preview = np.asarray(Image.open(CANYONS[0]))
    tags = [
        (50706, "B", 4, (1, 4, 0, 0)),
        (271, "s", 0, "Maker"),
        (306, "s", 0, "2021:07:04 10:00:00"),
    ]
    with tifffile.TiffWriter(content := io.BytesIO()) as file:
        file.write(preview, subfiletype=1, subifds=1, extratags=tags, metadata=None, software=False)
        mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
        file.write(
            np.zeros((600, 800), np.uint16), photometric="cfa", extratags=mosaic, metadata=None
        )
    photo = decode(content.getvalue(), 224)
    assert abs(photo.pixels - decode(tagged(CANYONS[0]), 224).pixels.astype(int)).mean() < 3
    assert str(photo.taken) == "2021-07-04 10:00:00"


def both_readings(tmp_path, content):
    """As the store keeps them, which must be as `--events` reads them."""
    (tmp_path / "photo").write_bytes(content)
    photo, (header,) = decode(content, 32), read_headers([f"{tmp_path}/photo"])
    assert (photo.taken, photo.position) == header.tags[:2]
    return photo


SCAN_DAY, OWN_DAY = "2023:03:12 14:00:00", "1998:06:01 12:00:00"
ALL_DATES = ("DateTime", "DateTimeDigitized", "DateTimeOriginal")


@pytest.mark.parametrize(
    ("tags", "values", "year"),
    [
        *(({"Make": "EPSON", name: SCAN_DAY}, {}, None) for name in ALL_DATES),
        ({"Make": "Canon", "Model": "CanoScan 9000F", "DateTimeOriginal": SCAN_DAY}, {}, None),
        ({"Make": "Maker", "FileSource": b"\x02", "DateTimeOriginal": SCAN_DAY}, {}, None),
        ({"Make": "Maker", "Software": "GIMP 2.10", "DateTime": SCAN_DAY}, {}, None),
        ({"Software": "Adobe Photoshop", "DateTimeDigitized": SCAN_DAY}, {}, None),
        ({"Software": "VueScan"}, {"xmp:CreateDate": SCAN_DAY}, None),
        ({"DateTime": SCAN_DAY}, {"photoshop:DateCreated": "1962"}, None),
        ({"Make": "EPSON", "DateTime": SCAN_DAY, "DateTimeOriginal": OWN_DAY}, {}, 1998),
        ({"Make": "EPSON", **dict.fromkeys(ALL_DATES, "1962:06:01 12:00:00")}, {}, 1962),
        (
            {"Make": "EPSON", **dict.fromkeys(ALL_DATES, SCAN_DAY)},
            {"exif:DateTimeOriginal": OWN_DAY},
            1998,
        ),
        ({"DateTime": SCAN_DAY}, {"photoshop:DateCreated": OWN_DAY}, 1998),
        ({"Make": "Maker", "Software": "Ver.1.02", "DateTime": OWN_DAY}, {}, 1998),
    ],
)
def test_the_day_of_scanning_or_editing_is_not_the_photo_s(tmp_path, tags, values, year):
    (exif := Image.Exif()).update({TAG[name]: value for name, value in tags.items()})
    content = encoded(Image.new("RGB", (64, 64)), exif=exif, xmp=packet(values))
    assert getattr(both_readings(tmp_path, content).taken, "year", None) == year


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_embedded_xmp_gives_the_date_and_position(tmp_path, format):
    place = {"exif:GPSLatitude": "33,51.408S", "exif:GPSLongitude": "151,12.918E"}
    xml = packet({"xmp:CreateDate": "2022-01-10T15:00:00", **place})
    (text := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", xml.decode())
    options = {
        "PNG": {"pnginfo": text},
        "TIFF": {"tiffinfo": {TAG.XMLPacket: xml}, "compression": "tiff_lzw"},  # tags at the end
    }.get(format, {"xmp": xml})
    noise = Image.effect_noise((64, 64) if format == "AVIF" else (900, 700), 90).convert("RGB")
    photo = both_readings(tmp_path, encoded(noise, format, **options))
    assert str(photo.taken) == "2022-01-10 15:00:00"
    assert photo.position == pytest.approx(SYDNEY, abs=1e-4)


def test_a_cr3_file_has_its_date_and_position_in_separate_boxes():
    def box(kind, content):
        if isinstance(content, dict):
            (exif := Image.Exif()).update(content)
            content = exif.tobytes().removeprefix(b"Exif\0\0")
        return (8 + len(content)).to_bytes(4) + kind + content

    parts = (
        box(b"CMT1", {TAG.Make: "Canon", TAG.DateTime: SCAN_DAY})
        + box(b"CMT2", {TAG.DateTimeOriginal: OWN_DAY})
        + box(b"CMT3", {1: 7})
        + box(b"CMT4", {1: "S", 2: (33.0, 51.0, 24.5), 3: "E", 4: (151.0, 12.0, 55.1)})
    )
    tags = tags_in(box(b"ftyp", b"crx \0\0\0\1") + box(b"moov", box(b"uuid", bytes(16) + parts)))
    assert tags.taken.year == 1998
    assert tags.position == pytest.approx(SYDNEY, abs=1e-4)
