"""airlift.host.files: directories and files, any number in one task.

A file has one of content, src and template. The last two name a file in the role's files/ or templates/.

When the host is released, a directory that is listed here is deleted with all that is
in it. One that was there before stays, with its former mode, owner and entries.
"""

import functools
import hashlib
import os
import stat
import tempfile
from pathlib import Path
from typing import Any, ClassVar

from ansible.errors import AnsibleActionFail
from ansible.template import trust_as_template

from ..plugin_utils.local_action import LocalAction, execute, ledger_path, manage, was_managed

SHARED = {"/boot", "/etc", "/home", "/mnt", "/opt", "/root", "/run", "/srv", "/tmp", "/usr", "/var", "/var/lib"}

ATTRIBUTES = {
    "path": {"type": "path", "required": True},
    "mode": {"type": "str", "required": True},
    "owner": {"type": "str", "default": "root"},
    # The account whose primary group to use.
    "group": {"type": "str", "default": "root"},
}
SOURCES = ["content", "src", "template"]


class ActionModule(LocalAction):
    ARGUMENTS: ClassVar[dict[str, Any]] = {
        "directories": {"type": "list", "elements": "dict", "default": [], "options": ATTRIBUTES},
        "files": {
            "type": "list",
            "elements": "dict",
            "default": [],
            "options": {**ATTRIBUTES, **{source: {"type": "str"} for source in SOURCES}},
            "mutually_exclusive": [SOURCES],
            "required_one_of": [SOURCES],
        },
    }

    def converge(self, arguments: dict[str, Any]) -> bool:
        contents = [self.content_of(item) for item in arguments["files"]]
        changes = [ensure_directory(item) for item in arguments["directories"]]
        manage("file", *(str(Path(item["path"])) for item in arguments["files"]))
        changes += [ensure_file(item, content) for item, content in zip(arguments["files"], contents, strict=True)]
        return any(changes)

    def content_of(self, item: dict[str, str]) -> bytes:
        if item["src"] is not None:
            return Path(self._find_needle("files", item["src"])).read_bytes()
        if item["template"] is None:
            return item["content"].encode()
        # Ansible's template lookup would first copy every variable, which takes longer than the rendering.
        path = Path(self._find_needle("templates", item["template"]))
        templar = self._templar.copy_with_new_env(searchpath=[str(path.parent)])
        return str(templar.template(trust_as_template(path.read_text()), escape_backslashes=False)).encode()


def ensure_directory(item: dict[str, str]) -> bool:
    path = Path(item["path"])
    if not path.is_absolute() or len(path.parts) < 2 or str(path) in SHARED:
        raise AnsibleActionFail(f"{path} cannot be a managed directory, which is deleted at release")
    if not was_managed("directory", str(path)):
        record_original(path)
    manage("directory", str(path))
    missing = not path.is_dir()
    if missing:
        path.mkdir(mode=0o700)
    return ensure_attributes(path, item) or missing


def record_original(path: Path) -> None:
    """Notes a directory that Airlift did not make, for scripts/remove.sh: "MODE UID:GID", then "UID NAME" lines."""
    record = ledger_path().with_name("originals") / hashlib.sha256(bytes(path)).hexdigest()
    if not path.is_dir():
        record.unlink(missing_ok=True)
        return
    found = path.stat()
    lines = [f"{stat.S_IMODE(found.st_mode):05o} {found.st_uid}:{found.st_gid}\n"]
    lines += [f"{entry.lstat().st_uid} {entry.name}\n" for entry in path.iterdir()]
    record.parent.mkdir(exist_ok=True)
    with record.open("wb") as file:
        file.write(os.fsencode("".join(lines)))
        file.flush()
        os.fsync(file.fileno())


def ensure_file(item: dict[str, str], content: bytes) -> bool:
    path = Path(item["path"])
    if path.is_file() and not path.is_symlink() and path.read_bytes() == content:
        return ensure_attributes(path, item)
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete_on_close=False) as new:
        new.write(content)
        new.flush()
        ensure_attributes(Path(new.name), item)
        os.fsync(new.fileno())
        os.replace(new.name, path)
    return True


def ensure_attributes(path: Path, item: dict[str, str]) -> bool:
    mode = int(item["mode"], 8)
    uid = id_of("-u", item["owner"])
    gid = id_of("-g", item["group"])
    found = path.stat()
    if (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (mode, uid, gid):
        return False
    os.chown(path, uid, gid)
    path.chmod(mode)
    return True


@functools.cache
def id_of(flag: str, account: str) -> int:
    # This runs the host's id program, since the runtime's C library cannot load the host's name services.
    return 0 if account == "root" else int(execute("id", flag, account))
