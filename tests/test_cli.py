import inspect
import json
import os
import subprocess
import sys

import pytest
from support.release import commands
from support.samples import run_command

import groupcap
from cluster.local.servers import ROOT
from groupcap import cli


def test_parse_prints_a_json_line_a_caption():
    result = run_command("parse", input="A man rides a red bike.\r\n\n")
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {
            "caption": "A man rides a red bike.",
            "tuples": [["bike", "red"], ["man", "ride", "bike"]],
            "phrases": ["red bike", "man riding bike", "man riding red bike"],
        },
        {"caption": "", "tuples": [], "phrases": []},
    ]


def test_output_that_its_reader_cut_short_is_no_success():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "groupcap", "parse"]
    result = subprocess.run(command, input=b"A dog.", stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (result.returncode, result.stderr) == (141, b"")


def test_a_pipe_that_breaks_during_the_work_fails_the_command(monkeypatch, capsys):
    def embed(source):
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "wb") as pipe:
            pipe.write(b"half of the work")

    monkeypatch.setattr(groupcap, "embed", embed)
    assert cli.main(["embed", "photos"]) == 1
    assert "Broken pipe" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("embed absent.csv", "absent.csv: no such file"),
        ("embed /dev/null", "is an empty file"),
        ("embed . --encoder vgg", "unknown encoder 'vgg'"),
        ("embed . --max-failed 50", "a share from 0 to 1"),
        ("embed . --speed int8 --gpus 1", "int8 is for CPUs"),
        ("embed . --speed float", "--speed must be exact, int8, balanced or fastest"),
        ("embed gs://bucket/photos", "expected a local path or an s3:// address"),
        ("build c.csv --out d --images absent", "absent: no such folder"),
        ("build c.csv --out d --held-out 0.5", "--held-out"),
        ("train . --register m", "not a finished dataset"),
        ("train . --register a/b", "a model's name"),
        ("train . --register m --epochs 0", "--epochs must be above 0"),
        ("train . --register m --variant best", "unknown variant 'best'; choose from average"),
        ("train . --register m --gpus 2 --workers 1", "--gpus 2 needs --workers 2"),
        ("study . --out o --gpus -1", "--gpus must be 0 or more"),
        ("study . --out o --seeds 0", "--seeds must be 1 or more"),
        ("report absent", "absent does not exist"),
        ("report .", "not the finished output"),
        ("report . --max-groups 0", "--max-groups must be from 1 to 2,000"),
        ("nightly . --out t.csv", "nightly writes folders"),
        ("caption absent --out o", "absent: no such file"),
        ("caption . --out o", "holds no photos"),
        ("caption . --out o --kind clicks", "holds no .csv"),
        ("caption . --out o --max-targets 0", "--max-targets must be 1 or more"),
        ("caption . --out o --phrases /dev/null", "the file has no phrases"),
        ("caption . --out o --barred absent", "absent: no such file"),
        ("caption . --out o --model .", "is not a groupcap model"),
        ("caption . --out o --model flickr", "models:/flickr/VERSION"),
        ("caption . --out o --model models:/m", "expected models:/NAME/VERSION"),
    ],
)
def test_bad_input_exits_2_with_one_line(arguments, message, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli.main(arguments.split()) == 2
    output, errors = capsys.readouterr()
    assert (output, errors.count("\n")) == ("", 1)
    assert message in errors


@pytest.mark.parametrize("name", sorted(set(commands()) - {"parse"}))
def test_a_command_and_its_function_take_the_same_arguments(name):
    options = {action.dest for action in commands()[name]._actions} - {"help", "json", "verbose"}
    assert options == set(inspect.signature(getattr(groupcap, name)).parameters)


@pytest.mark.parametrize("job", sorted((ROOT / "jobs").glob("*.py")), ids=lambda job: job.stem)
def test_a_job_is_its_command(job):
    usage = subprocess.check_output([sys.executable, job, "--help"], text=True)
    assert usage.startswith(f"usage: groupcap {job.stem} ")
