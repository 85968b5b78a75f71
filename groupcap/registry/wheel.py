"""groupcap itself as a wheel, which a registered model carries because no index has it."""

import base64
import hashlib
import importlib.metadata
import re
import zipfile
from pathlib import Path

import groupcap

_PACKAGE = Path(groupcap.__file__).parent
_NOT_NEEDED = {"__pycache__", "demo_albums"}
_WHEEL = "Wheel-Version: 1.0\nGenerator: groupcap\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """Of the code that is running, with the requirements that it was installed with."""
    version, contents = groupcap.__version__, {}
    for path in sorted(filter(Path.is_file, _PACKAGE.rglob("*"))):
        if _NOT_NEEDED.isdisjoint((name := path.relative_to(_PACKAGE.parent)).parts):
            contents[name.as_posix()] = path.read_bytes()
    about = f"groupcap-{version}.dist-info"
    fields = ["Metadata-Version: 2.4", "Name: groupcap", f"Version: {version}"]
    fields += ["License-Expression: MIT", "Requires-Python: >=3.11,<3.15"]
    fields += [f"Requires-Dist: {each}" for each in _requirements()]
    contents[f"{about}/METADATA"] = "".join(f"{field}\n" for field in fields).encode()
    contents[f"{about}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(each)},{len(each)}\n" for name, each in contents.items()]
    contents[f"{about}/RECORD"] = "".join([*record, f"{about}/RECORD,,\n"]).encode()
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(path := folder / f"groupcap-{version}-py3-none-any.whl", "w") as wheel:
        for member, content in contents.items():
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return path


def _requirements() -> list[str]:
    """Without those of the extras."""
    listed = importlib.metadata.requires("groupcap") or []
    return [each for each in listed if not re.search(r"\bextra\s*==", each)]


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
