"""Who may import what."""

import ast
import graphlib
import re
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from cluster.local.servers import ROOT

# Each may import only those before it.
LAYERS = """redaction errors limits options sizes home privacy progress summaries storage photos
    groups inputs encoders store captioners apps albums searches results review training registry
    runtime job commands cli __main__""".split()  # noqa: SIM905


def imports():
    """Pairs of a module of groupcap and a name that it imports, at any depth in the file."""
    for path in (ROOT / "groupcap").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((module, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


BY_MODULE = set(imports())
IMPORTS = sorted({(module.split(".")[1], name) for module, name in BY_MODULE})  # by part


@pytest.mark.parametrize(("library", "owner"), [("ray", "runtime"), ("mlflow", "registry")])
def test_one_part_knows_each_framework(library, owner):
    assert {part for part, module in IMPORTS if module.partition(".")[0] == library} == {owner}


def test_rays_internals_are_used_in_one_file_and_no_mocks_in_any():
    sources = {path: path.read_text("utf-8") for path in (ROOT / "groupcap").rglob("*.py")}
    private = re.compile(r"\bray(\.\w+)*\.(_[a-z]|v2)|_internal_ref|\b_temp_dir")
    assert [path.name for path, text in sources.items() if private.search(text)] == ["internals.py"]
    assert not [name for _, name in IMPORTS if name.startswith("unittest")]


def test_imports_go_one_way():
    ours = [(part, name.split(".")[1]) for part, name in IMPORTS if name.startswith("groupcap.")]
    pairs = {pair for pair in ours if pair[0] != "__init__" and pair[1] != "__version__"}
    assert {(a, b) for a, b in pairs if LAYERS.index(a) < LAYERS.index(b)} == set()


def test_no_modules_import_each_other_in_a_circle():
    order = graphlib.TopologicalSorter()
    for module, name in BY_MODULE:
        order.add(module, name, name.rpartition(".")[0])
    order.prepare()  # whose error names the circle


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + extras["gpu"] + extras["train"] + extras["meteor"]
    declared = {re.match(r"[\w-]+", line)[0] for line in lines} | {"botocore"}  # boto3 pins it
    sources = packages_distributions()
    libraries = {name.partition(".")[0] for _, name in IMPORTS} - {*sys.stdlib_module_names}
    for library in libraries - {"groupcap", "openvino"}:  # which is only for x86
        assert declared & {name.lower().replace("_", "-") for name in sources[library]}, library


def without(modules, script):
    """Run a script as if these were not installed."""
    prelude = f"import sys; sys.modules.update(dict.fromkeys({modules.split()}))\n"
    command = [sys.executable, "-c", prelude + script]
    return subprocess.run(command, capture_output=True, text=True, check=False, cwd=ROOT)


def test_help_imports_no_heavy_library():
    result = without("numpy pyarrow ray torch mlflow", "from groupcap import cli; cli.main(['-h'])")
    assert (result.returncode, "report" in result.stdout) == (0, True)


def test_review_starts_without_the_slow_libraries_that_it_does_not_need():
    result = without("aiohttp duckdb tqdm pandas torch ray", "from groupcap import review")
    assert result.returncode == 0, result.stderr


def test_the_jobs_import_without_what_only_unix_has():
    script = "import os; del os.fork, os.register_at_fork; from groupcap import caption, nightly"
    result = without("fcntl resource pwd grp termios", script)
    assert result.returncode == 0, result.stderr


def test_without_the_train_extra_the_main_jobs_import_and_the_others_say_what_they_need():
    script = "from groupcap import *; from groupcap import cli; sys.exit(cli.main(['parse']))"
    result = without("spacy sklearn scipy matplotlib skimage", script)
    assert (result.returncode, "groupcap[train]" in result.stderr) == (2, True)


def test_the_cuda_checks_need_only_what_a_bare_gpu_machine_has():
    others = "pyarrow ray mlflow lance duckdb platformdirs pi_heif onnx onnxruntime obstore"
    script = """
from benchmarks import gpu
sys.argv[1:] = "--device cpu --batch 2 --seconds 0".split()
gpu.main()"""
    result = without(f"{others} aiohttp yarl sklearn scipy spacy rapidfuzz pandas", script)
    assert (result.returncode, result.stdout.count('"ok": true')) == (0, 5), result.stderr
