from groupcap.training.parser.words import ing_form


def test_ing_forms() -> None:
    lemmas = ["ride", "sit", "lie", "see", "throw", "open", "squat", "ski"]
    expected = [
        "riding",
        "sitting",
        "lying",
        "seeing",
        "throwing",
        "opening",
        "squatting",
        "skiing",
    ]
    assert [ing_form(lemma) for lemma in lemmas] == expected
