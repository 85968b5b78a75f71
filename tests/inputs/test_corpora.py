import json

import pytest

from groupcap import InputError
from groupcap.inputs.corpora import open_corpus
from groupcap.inputs.options import ReadOptions
from groupcap.storage import files

CAPTIONS = [("a.jpg", "A dog."), ("a.jpg", "A puppy, black."), ("b.jpg", "A cat.")]
COCO = {
    "info": {"year": 2017},
    "annotations": [
        {"image_id": ord(i[0]), "id": n, "caption": c} for n, (i, c) in enumerate(CAPTIONS)
    ],
    "images": [{"id": ord(name), "file_name": f"{name}.jpg"} for name in "abc"],
}
ROWS = [{"file_name": image, "text": caption} for image, caption in CAPTIONS]

FILES = {
    "Conceptual Captions": "".join(f"{caption}\t{image}\n" for image, caption in CAPTIONS),
    "Conceptual 12M": "".join(f"{image}\t{caption}\t\n" for image, caption in CAPTIONS),
    "Flickr tokens": "".join(f"{i}#{n}\t{c}\n" for n, (i, c) in enumerate(CAPTIONS)),
    "Flickr30k's CSV": "image_name| comment_number| comment\n"
    + "".join(f"{image}| 0| {caption}\n" for image, caption in CAPTIONS),
    "COCO": json.dumps(COCO),
    "COCO, indented": json.dumps(COCO, indent=1),
    "lists": '{"image": "a.jpg", "caption": ["A dog.", "A puppy, black."]}\n'
    '{"image": "b.jpg", "caption": "A cat."}',
}
FOLDERS = {
    "Hugging Face": {
        "metadata.jsonl": "\n".join(map(json.dumps, ROWS)),
        "dataset_info.json": '{"splits": {}}',
        "a.jpg": "x",
    },
    "img2dataset": {
        **{"a.jpg": "x", "a.txt": "A dog.\nA puppy, black.", "a.json": "{}"},
        **{"b.jpg": "x", "b.txt": "A cat.", "c.jpg": "x", "00000.parquet": "x"},
    },
}


def read(source, folder):
    return [
        (i.address.removeprefix(f"{folder}/"), caption)
        for i, caption in open_corpus(source, ReadOptions(), "").rows
    ]


@pytest.mark.parametrize("form", FILES)
def test_a_published_file(form, tmp_path):
    (tmp_path / "corpus").write_text(FILES[form])
    assert read(tmp_path / "corpus", tmp_path) == CAPTIONS


@pytest.mark.parametrize("form", FOLDERS)
def test_a_published_folder(form, folder):
    for name, content in FOLDERS[form].items():
        files.write(f"{folder}/train/{name}", content.encode())
    assert read(folder, f"{folder}/train") == CAPTIONS


def test_quotes_in_tsv_captions_merge_no_rows(tmp_path):
    captions = ['"a dog', "a cat", 'a 5" nail', "a bird", "image"]
    rows = [(f"https://cdn.test/{n}?crop=1,2", caption) for n, caption in enumerate(captions)]
    (tmp_path / "c").write_text("".join(f"{caption}\t{address}\n" for address, caption in rows))
    assert read(tmp_path / "c", tmp_path) == rows


def test_a_coco_file_on_one_line_may_be_longer_than_any_buffer(tmp_path):
    notes = [{"image_id": 97, "caption": f"dog {n}"} for n in range(40_000)]
    (tmp_path / "c").write_text(json.dumps(COCO | {"annotations": notes}))
    assert read(tmp_path / "c", tmp_path) == [("a.jpg", note["caption"]) for note in notes]


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        ({"image_id": 97, "bbox": []}, "each of the annotations has image_id and caption"),
        ({"image_id": 5, "caption": "A dog."}, "0 images have the id 5"),
    ],
)
def test_a_coco_file_of_another_kind_is_refused(annotation, message, tmp_path):
    (tmp_path / "c").write_text(json.dumps(COCO | {"annotations": [annotation]}))
    with pytest.raises(InputError, match=message):
        read(tmp_path / "c", tmp_path)
