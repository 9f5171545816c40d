"""A pool unpacks two archives into one folder. Both have files under share/."""

import io
import os
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

PACKAGES = {
    "icons": ["share/icon.svg"],
    "editor": ["bin/editor", *("lib/plugin%d.py" % n for n in range(12)), "share/editor.1"],
}


def pack(names):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as out:
        for name in names:
            out.writestr(name, name)
    return archive


def install(archive, prefix):
    with zipfile.ZipFile(archive) as package:
        package.extractall(prefix)


def main():
    archives = [pack(names) for names in PACKAGES.values()]
    with tempfile.TemporaryDirectory() as prefix:
        with ThreadPoolExecutor(2) as pool:
            for job in [pool.submit(install, archive, prefix) for archive in archives]:
                job.result()
        assert sorted(os.listdir(os.path.join(prefix, "share"))) == ["editor.1", "icon.svg"]


if __name__ == "__main__":
    main()
