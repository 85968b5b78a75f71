import boto3

from groupcap.storage import files, s3


def test_folder_markers_are_not_files_but_empty_files_are(prefix):
    bucket, key = s3.split(prefix)
    for name in ("", "album/", "album/empty.jpg", "nothing/"):
        boto3.client("s3").put_object(Bucket=bucket, Key=f"{key}/{name}", Body=b"")
    assert [entry.path for entry in files.walk(prefix)] == ["album/empty.jpg"]
