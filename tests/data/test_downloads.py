import gzip
import hashlib
import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from pineugode.cli import main
from pineugode.data import downloads, open_dataset
from pineugode.names import FETCHED


@pytest.fixture
def served(made_up_eth_ucy, monkeypatch):
    """The folder of a loopback server, which the catalogue then points to."""
    folder = made_up_eth_ucy / "eth_ucy"
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    files = {
        f"eth_ucy/{path.name}": (
            f"http://127.0.0.1:{server.server_port}/{path.name}",
            hashlib.sha256(path.read_bytes()).hexdigest(),
        )
        for path in sorted(folder.iterdir())
    }
    offer = downloads.catalogue()["eth-ucy"]._replace(files=files)
    monkeypatch.setattr(downloads, "catalogue", lambda: {"eth-ucy": offer})
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    yield folder
    server.shutdown()
    server.server_close()


def test_a_fetched_set_is_found_with_no_further_option(served, capsys):
    assert main(["data", "fetch", "eth-ucy/zara1", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["sets"][0]["state"] == "present"
    assert "Pellegrini" in printed.err
    assert len(open_dataset("eth-ucy/zara1").windows("test"))


def test_a_changed_file_is_not_kept_and_a_second_try_goes_on(served, tmp_path, capsys):
    path, arguments = (
        served / "crowds_zara01.txt",
        ["data", "fetch", "eth-ucy", "--data", str(tmp_path)],
    )
    original = path.read_bytes()
    path.write_bytes(b"1 2 3 4\n")
    assert main(arguments) == 1
    assert "SHA256" in capsys.readouterr().err
    assert sorted(x.name for x in (tmp_path / "eth_ucy").iterdir()) == [
        "biwi_eth.txt",
        "biwi_hotel.txt",
    ]
    path.write_bytes(original)
    (served / "biwi_eth.txt").unlink()
    assert main(arguments) == 0


def test_a_set_behind_a_registration_says_where_to_get_it(capsys):
    assert main(["data", "fetch", "nuscenes"]) == 1
    assert "Register at https://www.nuscenes.org" in capsys.readouterr().err
    assert tuple(name for name, x in downloads.catalogue().items() if x.files) == FETCHED


def test_the_checksums_are_those_of_the_real_files(recordings):
    for offer in downloads.catalogue().values():
        for name, (_, digest) in offer.files.items():
            plain, packed = recordings / name, recordings / f"{name}.gz"
            content = plain.read_bytes() if plain.exists() else gzip.decompress(packed.read_bytes())
            assert hashlib.sha256(content).hexdigest() == digest
