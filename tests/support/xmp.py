"""XMP packets, in both of the forms that editors write."""

_SPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    **{name: f"http://ns.adobe.com/{name}/1.0/" for name in ("exif", "tiff", "photoshop")},
}


def packet(values, as_attributes=False):
    spaces = " ".join(f'xmlns:{name}="{address}"' for name, address in _SPACES.items())
    if as_attributes:
        body = "".join(f' {name}="{value}"' for name, value in values.items()) + ">"
    else:
        body = ">" + "".join(f"\n <{name}>{value}</{name}>" for name, value in values.items())
    return (
        f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF {spaces}>'
        f"<rdf:Description{body}</rdf:Description></rdf:RDF></x:xmpmeta>"
    ).encode()
