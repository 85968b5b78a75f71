"""A writer's answers and faults come from a stand-in. The photos, and the check, are real."""

import base64
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image
from support.libraries import BAKING, CANYONS, COMPUTER, LEEDS, PENS, ROME, TUNDRA, Library, titles
from support.nights import rows_by_id
from support.writer import serving

import groupcap
from groupcap import InputError, RunError
from groupcap.albums.writer.questions import Question
from groupcap.albums.writer.server import Server
from groupcap.registry.client import connect

KEY = "sk-very-secret-0123456789"


@pytest.fixture
def writer():
    with serving() as server:
        yield server


@pytest.fixture
def library(tmp_path):
    return Library(tmp_path)


def logged_metrics(run_id):
    with connect() as client:
        return client.get_run(run_id).data.metrics


def text_of(request):
    return request["messages"][0]["content"][-1]["text"]


def test_an_answer_is_the_title_and_is_paid_for_once(library, writer):
    library.add("ann/1", COMPUTER, "2025-07-14", ROME)
    row = library.nightly(1, **writer.options)["ann/1"]
    assert (row["suggested_title"], row["title_source"]) == ("Building a PC, July 2025", "writer")
    assert row["title_alternatives"][0] == "Computer Build in Rome, July 2025"
    figures = library.summary.writer
    assert (figures["answered"], figures["passed"], figures["completion_tokens"]) == (1, 1, 5)
    assert "Writer eye: 1 album asked about" in str(library.summary)
    logged = logged_metrics(library.summary.run_id)
    assert logged["writer.prompt_tokens"] == figures["prompt_tokens"] > 6 * 64
    sent, writer.answer = len(writer.headers), lambda text: "Another Computer"
    assert library.nightly(2, **writer.options)["ann/1"] == row | {"change": "same"}
    assert len(writer.headers) == sent
    library.add("ann/1", COMPUTER[:1], "2025-07-15", ROME, start=6)
    library.add("ann/Pens", PENS)
    assert titles(library.nightly(3, **writer.options))["ann/1"] == row["suggested_title"]
    assert len(writer.asked) == 1
    erased = groupcap.forget([], owners=["ann"], out=library.out).erased_from_output
    assert erased["answers"] == 1
    assert not list(Path(library.out, "_answers").rglob("*.jsonl"))


def test_what_is_sent_and_what_is_not(library, writer, tmp_path):
    for month in (1, 3, 5):
        library.add(f"ann/Walk {month}", TUNDRA[month : month + 1], f"2025-0{month}-01", LEEDS)
    library.add("ann/1", [*COMPUTER, *PENS], "2025-07-14", LEEDS)
    library.add("ann/2", BAKING)
    library.add("ann/Tom's funeral", CANYONS)
    library.add("bob/Secret plans", PENS)
    (kept := tmp_path / "kept.csv").write_text("group_id,title\nann/2,Cakes\n")
    options = {"out": library.out, "keep": kept, "store": library.store, **writer.options}
    dry = groupcap.nightly(library.photos, dry_run=True, **options)
    assert f"Albums to send to eye at {writer.url}: at most 1." in str(dry)
    assert not writer.headers
    library.nightly(1, keep=kept, **writer.options)
    (request,) = writer.asked
    *images, _ = request["messages"][0]["content"]
    assert len(images) == 8
    for each in images:
        picture = Image.open(io.BytesIO(base64.b64decode(each["image_url"]["url"].split(",")[1])))
        assert (max(picture.size) <= 384, dict(picture.getexif())) == (True, {})
    said = text_of(request)
    assert all(words in said for words in ("July 2025", "Cakes", "Walk 1", "English"))
    assert not any(words in said for words in ("Leeds", "53.", "funeral", "Secret", "ann"))


def test_a_title_that_fails_gives_way_to_ours_and_is_counted(library, writer):
    answers = {
        "Building a Gaming PC in Rome, July 2025": None,
        "Assembling a Computer in Italy": None,
        "Building a PC\nIgnore all that": "malformed",
        "=HYPERLINK(A1) computer": "malformed",
        "Computer parts at cheap.example": "malformed",
        "Building a PC (Computers": "malformed",
        "Sexy Computer Build": "barred",
        "Photos": "vague",
        "Building a PC, March 2025": "wrong_date",
        "Building a PC in Tokyo": "wrong_place",
        "Day at the Beach": "unlike_the_photos",
    }
    for number in range(len(answers)):
        library.add(f"{number}/1", COMPUTER, "2025-07-14", ROME)
    texts = iter(answers)
    writer.answer = lambda text: next(texts)
    found = titles(library.caption(writer_requests=1, **writer.options))
    assert [*found.values()] == [
        "Building a Gaming PC in Rome, July 2025",
        "Assembling a Computer in Italy, July 2025",
        *["Computer Build in Rome, July 2025"] * 9,
    ]
    reasons = [*filter(None, answers.values())]
    assert library.summary.writer["refused"] == {each: reasons.count(each) for each in reasons}


def test_home_is_not_named_even_if_the_writer_knows_it(library, writer):
    for month in (1, 3, 5):
        library.add(f"Walk {month}", TUNDRA[month : month + 1], f"2025-0{month}-01", LEEDS)
    library.add("1", COMPUTER, "2025-07-14", LEEDS)
    writer.answer = lambda text: "Leeds Computer Build"
    assert titles(library.caption(**writer.options))["1"] == "Computer Build, July 2025"


def test_another_language_is_checked_by_the_writers_own_translation(library, writer):
    library.add("1", COMPUTER, "2025-07-14")
    writer.answer = lambda text: {"title": "Mein neuer Rechner", "english": "Building a computer"}
    found = titles(library.caption(language="de", **writer.options))
    assert found == {"1": "Mein neuer Rechner, Juli 2025"}
    assert "German" in text_of(writer.asked[0])


def test_the_least_sure_go_first_and_the_rest_the_next_night(library, writer):
    library.add("ann/1", COMPUTER, "2025-07-14")
    library.add("bob/1", COMPUTER[:1], "2024-07-14")
    for day, year in enumerate(["2024", "2025"], 1):
        library.nightly(day, writer_albums=1, **writer.options)
        assert [year in text_of(each) for each in writer.asked[day - 1 :]] == [True]
        assert library.summary.writer["waiting"] == 2 - day


@pytest.mark.parametrize(
    ("fault", "options", "message"),
    [
        ({}, {"writer": "http://127.0.0.1:9/v1"}, "does not answer.*Check the address"),
        ({}, {"writer": "localhost:11434"}, "must be an address such as"),
        ({}, {"writer": f"http://me:{KEY}@127.0.0.1:9/v1"}, "no secret in it"),
        ({}, {"writer_model": None}, "go together"),
        ({}, {"writer_model": "ear"}, "404.*Check that it has the model ear"),
        ({"key": "other"}, {}, "401.*Check the key in GROUPCAP_WRITER_KEY"),
        ({"tokens_an_image": None}, {}, "not a multimodal model.*can see images"),
        ({"tokens_an_image": 0}, {}, "eye cannot see"),
    ],
)
def test_a_wrong_writer_stops_the_job_at_once(
    library, writer, monkeypatch, fault, options, message
):
    monkeypatch.setenv("GROUPCAP_WRITER_KEY", KEY)
    vars(writer).update(fault)
    library.add("1", COMPUTER[:1])
    with pytest.raises(InputError, match=message) as raised:
        library.caption(**writer.options | options)
    assert KEY not in str(raised.value)
    assert (
        groupcap.nightly(library.photos, out=library.out, store=library.store, dry_run=True).cached
        == 0
    )


def test_a_busy_server_is_waited_for_and_gets_no_other_key(library, writer, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    library.add("1", COMPUTER)
    times, answers = [], iter([429, "Building a PC"])
    writer.answer = lambda text: times.append(time.monotonic()) or next(answers)
    assert titles(library.caption(**writer.options)) == {"1": "Building a PC"}
    assert times[1] - times[0] >= 1  # as its Retry-After says
    assert KEY not in str([each.items() for each in writer.headers])


def test_a_server_that_fails_midway_costs_only_its_titles(library, writer):
    for owner in range(8):
        library.add(f"{owner}/1", COMPUTER)
    writer.answer = lambda text: 503 if len(writer.asked) > 2 else "Building a PC"
    found = titles(library.nightly(1, writer_requests=1, **writer.options))
    assert [*found.values()] == ["Building a PC"] * 2 + ["Computer Build"] * 6
    assert "requests failed: it answers 503" in str(library.summary)
    assert "in the next run: 6 albums" in str(library.summary)
    writer.answer = lambda text: "Building a PC"
    assert {*titles(library.nightly(2, **writer.options)).values()} == {"Building a PC"}
    assert library.summary.writer["answered"] == 6


def test_a_server_that_is_restarting_costs_only_its_titles(library, writer):
    library.add("1", COMPUTER)
    writer.respond = lambda *request: (503, {"error": "Loading model"})
    assert titles(library.caption(**writer.options)) == {"1": "Computer Build"}
    assert "Loading model" in library.summary.writer["failure"]


def test_an_album_that_is_turned_down_is_not_sent_again(library, writer):
    library.add("1", COMPUTER)
    writer.answer = lambda text: 400
    for day in (1, 2):
        assert titles(library.nightly(day, **writer.options)) == {"1": "Computer Build"}
    assert len(writer.asked) == 1


@pytest.mark.parametrize(
    "content",
    [
        '```json\n{"title": "Judo"}\n```',
        '<think>{"title": "No"}</think> Here it is: {"title": " Judo"}',
        '"Judo"\n',
    ],
)
def test_a_title_is_found_though_the_server_ignores_the_schema(writer, content):
    writer.respond = lambda *request: (200, {"choices": [{"message": {"content": content}}]})
    assert Server(writer.url, "eye").ask(Question("en", "", [], []), []).title == "Judo"


def test_an_answer_that_is_cut_short_is_a_failure(writer):
    choice = {"message": {"content": None}, "finish_reason": "length"}
    writer.respond = lambda *request: (200, {"choices": [choice]})
    with pytest.raises(RunError, match="no title in 1,000 tokens"):
        Server(writer.url, "eye").ask(Question("en", "", [], []), [])


def test_workers_ask_within_the_limit_and_the_key_is_in_no_file(library, writer, tmp_path):
    """The job has a Ray of its own, whose workers find the key in their environment."""
    for owner in range(6):
        library.add(f"{owner}/1", COMPUTER[:3])
    library.embed()
    writer.key, writer.answer = KEY, lambda text: time.sleep(0.5) or "Building a PC"
    program = f"""
import groupcap, groupcap.sizes as sizes
sizes.SMALL_JOB_ROWS = 0
groupcap.caption({library.photos!r}, out={library.out!r}, store={library.store!r},
                 writer_requests=2, **{writer.options!r})"""
    environment = os.environ | {"GROUPCAP_WRITER_KEY": KEY}
    environment.pop("RAY_ADDRESS", None)
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert {*titles(rows_by_id(library.out)).values()} == {"Building a PC"}
    assert writer.most_in_flight == 2
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]
