from pathlib import Path

import groupcap


def test_it_fetches_what_the_model_needs_or_else_everything():
    some, everything = groupcap.prefetch(model="lexicon").fetched, groupcap.prefetch().fetched
    parts = ["weights", "for CPUs", "int8 for CPUs"]
    assert set(some) == {
        f"siglip {part}" for part in [*parts, "balanced for CPUs", "fastest for CPUs", "tokenizer"]
    }
    assert set(everything) - set(some) == {"spacy", *(f"resnet50 {part}" for part in parts)}
    assert Path(everything["resnet50 for CPUs"], "trunk.onnx").exists()
