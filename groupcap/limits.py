"""Limits on the size of input. docs/formats.md lists them."""

LINE_CHARACTERS = 16 * 2**20  # of a line, a CSV record or a JSON record
COLUMNS = 4096
NESTING = 32  # levels of lists and objects in a record
GROUP_IMAGES = 5000  # the network's attention takes memory for each pair of them
REPORT_GROUPS = 2000  # on the review page, and so in an output's `_sample/`
QUERY_CHARACTERS = 256
ADDRESS_CHARACTERS = 8192  # a longer text that is handed over as a photo is its content

REQUEST_ROWS = 1000  # of one call to a model that MLflow has loaded
REQUEST_IMAGES = 1000
REQUEST_CHARACTERS = 128 * 2**20  # of its images, as they are written

FILE_BYTES = 256 * 2**20  # of an image on disk or in S3
WEB_BYTES = 100 * 2**20
WEB_SECONDS = 30.0  # for one request, from connecting to the last byte
REDIRECTS = 5

PIXELS = 175_000_000  # of a picture that has to be decoded whole
PROGRESSIVE_JPEG_PIXELS = 250_000_000  # its decoder holds up to six bytes for each
JPEG_PIXELS = 1_000_000_000  # decoded at an eighth of the width, row by row
DECODE_SECONDS = 120.0  # for one picture
