"""What SQLite needs to know of the place where a database lies."""

import os
import re
from pathlib import Path, PurePath

import psutil

# Also a virtual machine's view of its host's folders, and the FUSE drivers of remote storage.
_NETWORK_FILE_SYSTEM = re.compile(
    r"nfs\d?|cifs|smb.*|afpfs|afs|webdav|davfs|9p|drvfs|vboxsf|virtiofs|prl_fs"
    r"|ceph|lustre|gpfs|beegfs|gfs2|ocfs2|fuse(?!blk|\.fuse-overlayfs).*|macfuse"
)


def read_only_uri(path: PurePath) -> str:
    """Return the URI that opens a database, by its absolute path, with no locks and no changes."""
    location = path.as_uri().removeprefix("file:")
    if not location.startswith("///"):  # SQLite takes a UNC path only after an empty authority
        location = f"//{location}"
    return f"file:{location}?mode=ro&immutable=1"


def is_on_network_drive(path: Path) -> bool:
    """Tell whether other machines may reach this file too."""
    real_path = Path(os.path.realpath(path))
    if real_path.drive.startswith("\\\\"):  # Windows resolves a mapped drive to its UNC path
        return True
    mounts = [x for x in psutil.disk_partitions(all=True) if real_path.is_relative_to(x.mountpoint)]
    mounts.sort(key=lambda mount: len(mount.mountpoint))
    return bool(mounts and _NETWORK_FILE_SYSTEM.fullmatch(mounts[-1].fstype))
