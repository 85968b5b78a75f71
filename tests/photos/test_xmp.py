import pytest
from support.xmp import packet

from groupcap.photos import xmp
from groupcap.photos.tags import Tags


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("as_attributes", [False, True])
def test_capture_is_told_from_creation(encoding, as_attributes):
    values = {
        "xmp:CreateDate": "2024-07-20T10:00:00",
        "photoshop:DateCreated": "2018-03-02T10:00:00+01:00",
        "exif:GPSLatitude": "33,51.408S",
        "exif:GPSLongitude": "151,12,55E",
    }
    tags = xmp.tags_in(packet(values, as_attributes).decode().encode(encoding))
    assert (str(tags.taken), str(tags.created)) == ("2018-03-02 10:00:00", "2024-07-20 10:00:00")
    assert tags.position == pytest.approx((-33.8568, 151.2153), abs=1e-4)


def test_an_ingredient_and_a_damaged_packet_say_nothing():
    inner = '<rdf:Description exif:DateTimeOriginal="2018-03-02T10:00:00"/>'
    assert xmp.tags_in(packet({"xmp:Pantry": inner})) == Tags()
    whole = packet({"exif:DateTimeOriginal": "2018-03-02T10:00:00"})
    assert xmp.tags_in(whole[:-60]) == xmp.tags_in(b"") == Tags()
