"""Uses volumes with databricks-sdk. Argument: a root location."""

import io
import os
import sys

from databricks.sdk import WorkspaceClient, errors
from databricks.sdk.service.catalog import VolumeType

root = sys.argv[1]
w = WorkspaceClient(host=os.environ["TARN_URL"], token=os.environ["TARN_TOKEN"])
w.catalogs.create("c", storage_root=f"{root}/managed")
w.volumes.create("c", "default", "managed", VolumeType.MANAGED)
w.volumes.create(
    "c", "default", "old", VolumeType.EXTERNAL, storage_location=f"{root}/raw"
)
assert (
    w.volumes.update("c.default.old", new_name="external").full_name
    == "c.default.external"
)
assert [v.name for v in w.volumes.list("c", "default")] == ["external", "managed"]

content = os.urandom(12 << 20)
for name in ["managed", "external"]:
    volume = f"/Volumes/c/default/{name}"
    file = f"{volume}/in/50% é#?.bin"
    w.files.upload(file, io.BytesIO(content))
    assert w.files.download(file).contents.read() == content
    assert w.files.get_metadata(file).content_length == len(content)
    w.files.create_directory(f"{volume}/empty")
    w.files.get_directory_metadata(f"{volume}/empty")
    assert [e.name for e in w.files.list_directory_contents(volume)] == ["empty", "in"]
    assert [
        (e.path, e.file_size) for e in w.files.list_directory_contents(f"{volume}/in")
    ] == [(file, len(content))]
    w.files.delete_directory(f"{volume}/empty")
    w.files.delete(file)
    try:
        w.files.download(file)
    except errors.NotFound:
        w.volumes.delete(f"c.default.{name}")
print(len(list(w.volumes.list("c", "default"))))
