"""S3 that is busy or gone, and disks that are full."""

import json
import re
import subprocess
import time
from fnmatch import fnmatch

import pytest
from support.proxy import HANG_UP

from cluster.local.servers import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("trigger", ["/30.jpg", "/captions-00000.parquet"])
def test_s3_answers_503_for_a_while(night, trigger):
    began = []

    def busy(method, path):
        if path.endswith(trigger) and not began:
            began.append(time.monotonic())
        return 503 if began and time.monotonic() < began[0] + 12 else None

    night.proxy.fault = busy
    night.assert_unbroken(night.run())
    assert began


@pytest.mark.parametrize(("fault", "message"), [(HANG_UP, "no answer from"), (500, "Internal|500")])
def test_s3_goes_away(night, fault, message):
    night.shorten("storage.retries.OUTAGE_SECONDS", 2)
    with night.part_way() as run:
        night.proxy.fault = lambda method, path: fault
        night.go_on()
        night.assert_refused(night.finished(run), message)
    night.proxy.fault = lambda method, path: None
    night.shorten_lease()
    night.assert_unbroken(night.run())


def test_a_night_needs_no_more_than_the_policy_allows(night):
    policy = (ROOT / "cluster/aws/job-policy.json").read_text()
    for name, uri in {
        "photos": night.site.photos,
        "features": night.store,
        "titles": night.out,
    }.items():
        policy = policy.replace(f"arn:aws:s3:::my-bucket/{name}", uri.removeprefix("s3:/"))
    statements, denied = json.loads(policy)["Statement"], []

    def enforce(method, path):
        action = {"GET": "Get", "HEAD": "Get", "DELETE": "Delete"}.get(method, "Put")
        is_allowed = re.match(r"/tests/?(\?(.*list-type=|delete)|$)", path) or any(
            fnmatch(path.partition("?")[0], pattern)
            for each in statements
            if f"s3:{action}Object" in each["Action"]
            for pattern in each["Resource"]
        )
        return None if is_allowed else denied.append((method, path)) or 403

    night.proxy.fault = enforce
    run = night.run()
    assert denied == []
    night.assert_unbroken(run)


def test_one_object_that_always_fails_costs_only_itself(night):
    night.shorten("storage.retries.OUTAGE_SECONDS", 2)
    night.proxy.fault = lambda method, path: 500 if path.endswith("/30.jpg") else None
    assert night.run().summary["failures"] == {"not_an_image": 3, "unreachable": 1}
    night.proxy.fault = lambda method, path: None
    night.assert_unbroken(night.run())


@pytest.mark.parametrize("what", ["store", "out", "TMPDIR"])
def test_a_disk_is_full(night, tmp_path, what):
    """The small disk is a tmpfs that only the job can see."""
    (disk := tmp_path / "disk").mkdir()
    size = {"store": "64k", "out": "8k", "TMPDIR": "16k"}[what]
    mount = f'mount -t tmpfs -o size={size} none {disk} && exec "$@"'
    before = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, "sh"]
    if subprocess.run([*before, "true"], capture_output=True, check=False).returncode:
        pytest.skip("this machine has no user namespaces")
    if what == "TMPDIR":
        night.env[what] = str(disk)
    else:
        setattr(night, what, str(disk))
    run = night.run(before=before)
    night.assert_refused(run, "is full" if what == "TMPDIR" else "No space left on device")
    assert str(disk) in run.text.splitlines()[-1]
