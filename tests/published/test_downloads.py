import hashlib
from dataclasses import replace

import pytest

from floorcast.errors import FloorcastError
from floorcast.runtime.downloads import HubFile, cached, fetch

CONTENT = b"weights " * 1000
FILE = HubFile("makers/model", "folder/weights.bin")
PINNED = replace(FILE, sha256=hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture(params=["large file", "git blob"])
def hub(hub, request):
    hub.files[FILE.name] = CONTENT
    if request.param == "git blob":
        hub.checksum = lambda content: hashlib.sha1(b"blob 8000\0" + content).hexdigest()
    return hub


def test_the_second_fetch_uses_no_network(hub):
    path = fetch(PINNED)
    hub.requests.clear()
    assert fetch(PINNED) == path
    assert path.read_bytes() == CONTENT
    assert not hub.requests


@pytest.mark.parametrize("file", [FILE, PINNED])
@pytest.mark.parametrize("damage", [bytes.upper, lambda content: content[:100]])
def test_a_corrupt_or_partial_download_is_never_returned(hub, file, damage):
    hub.damage = damage
    with pytest.raises(FloorcastError, match=r"weights\.bin"):
        fetch(file)
    assert cached(file) is None
    hub.damage = bytes
    assert fetch(file).read_bytes() == CONTENT


def test_a_file_that_changed_on_the_hub_fails_its_pin(hub):
    hub.files[FILE.name] = CONTENT.upper()
    with pytest.raises(FloorcastError, match="checksum"):
        fetch(PINNED)


def test_a_copy_damaged_on_disk_is_fetched_again(hub):
    fetch(FILE).resolve().write_bytes(CONTENT[:-1])
    assert fetch(FILE).read_bytes() == CONTENT


def test_a_refusal_names_the_file_and_the_status(hub):
    with pytest.raises(FloorcastError, match=r"makers/model/other\.bin.*403"):
        fetch(HubFile("makers/model", "other.bin"))


def test_offline_fails_without_retrying(hub, monkeypatch):
    hub.shutdown()
    hub.server_close()
    monkeypatch.setattr("time.sleep", lambda _: pytest.fail("waited to retry"))
    with pytest.raises(FloorcastError, match="cannot download"):
        fetch(FILE)


@pytest.mark.parametrize("place", ["folder/weights.bin", "weights.bin"])
def test_a_users_folder_or_file(tmp_path, place):
    with pytest.raises(FloorcastError, match=r"there is no weights\.bin"):
        fetch(FILE, tmp_path)
    path = tmp_path / place
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(CONTENT)
    assert fetch(FILE, tmp_path) == fetch(FILE, path) == path
