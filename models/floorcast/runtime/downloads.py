"""Weight files from Hugging Face or from a folder, checked before anything reads them."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import httpx2
import huggingface_hub as hub

from floorcast.errors import FloorcastError

_CONNECT_SECONDS = 5.0


class DownloadError(FloorcastError):
    """The hub could not be reached, refused, or sent something else."""


@dataclass(frozen=True, slots=True)
class HubFile:
    repo: str
    filename: str
    revision: str = "main"
    sha256: str | None = None
    """Where it is not known, the file is checked against the checksum that the hub gave."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.filename).name

    def __str__(self) -> str:
        return f"{self.repo}/{self.filename}"


def fetch(file: HubFile, source: Path | None = None) -> Path:
    """The path of `file`: in the user's `source` (a folder or the file), else in the hub's cache.

    The network is used only when the cache has no sound copy. A user's file is taken as given.
    """
    if source is None:
        return cached(file) or _download(file)
    if found := source if source.is_file() else find_in(source, file):
        return found
    raise FloorcastError(f"there is no {file.name} at {source}")


def cached(file: HubFile) -> Path | None:
    """The cache's copy of `file`, if it has one that is whole."""
    found = hub.try_to_load_from_cache(file.repo, file.filename, revision=file.revision)
    return Path(found) if isinstance(found, str) and _is_sound(file, Path(found)) else None


def sha256_of(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def find_in(folder: Path, file: HubFile) -> Path | None:
    """`file` in a copy of its repository, or lying loose in `folder`."""
    return next((p for p in (folder / file.filename, folder / file.name) if p.is_file()), None)


def _download(file: HubFile) -> Path:
    damaged = isinstance(
        hub.try_to_load_from_cache(file.repo, file.filename, revision=file.revision), str
    )
    try:
        # Asking first fails at once when offline; the download itself retries for half a minute.
        url = hub.hf_hub_url(file.repo, file.filename, revision=file.revision)
        hub.get_hf_file_metadata(url, timeout=_CONNECT_SECONDS)
        path = hub.hf_hub_download(
            file.repo, file.filename, revision=file.revision, force_download=damaged
        )
    except hub.errors.HfHubHTTPError as error:
        status = error.response.status_code
        raise DownloadError(f"cannot download {file}: the hub answered {status}") from error
    except (OSError, httpx2.HTTPError) as error:
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise DownloadError(f"cannot download {file}: {cause}") from error
    if not _is_sound(file, Path(path)):
        raise DownloadError(f"the download of {file} is corrupt: its checksum does not match")
    return Path(path)


def _is_sound(file: HubFile, path: Path) -> bool:
    # The cache links each file to a blob that is named by its checksum.
    blob = path.readlink().name if path.is_symlink() else ""
    if expected := file.sha256 or (blob if re.fullmatch("[0-9a-f]{64}", blob) else None):
        return sha256_of(path) == expected
    if re.fullmatch("[0-9a-f]{40}", blob):
        content = path.read_bytes()
        return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest() == blob
    return True
