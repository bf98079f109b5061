import gzip
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from torchvision.datasets import FashionMNIST

from lifelong import InputError
from lifelong.streams.datasets import load_data_set

DEBIAN = Path("/usr/share/datasets/fashion-mnist")
needs_files = pytest.mark.skipif(not DEBIAN.exists(), reason="needs Debian's dataset-fashion-mnist")


@pytest.fixture
def debian_sums(monkeypatch):
    """Debian recompresses the archives, so their sums differ from upstream's."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(FashionMNIST, "resources", [(name, None) for name, _ in FashionMNIST.resources])


@pytest.fixture
def offline(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(FashionMNIST, "mirrors", [f"http://127.0.0.1:{deaf.getsockname()[1]}/"])
        yield


@needs_files
def test_an_absent_set_is_downloaded_once(monkeypatch, debian_sums, capsys):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=DEBIAN)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(FashionMNIST, "mirrors", [f"http://127.0.0.1:{server.server_port}/"])
        try:
            data = load_data_set("fashion_mnist")
        finally:
            server.shutdown()
    pixels = np.frombuffer(
        gzip.decompress((DEBIAN / "t10k-images-idx3-ubyte.gz").read_bytes())[16:], np.uint8
    )
    assert np.array_equal(data.test.x.flatten(), pixels)
    assert (len(data.train), data.class_names[1], capsys.readouterr().out) == (60000, "Trouser", "")
    assert Path("data/fashion_mnist.npz").exists()
    assert load_data_set("fashion_mnist").digest == data.digest


@needs_files
def test_following_the_offline_message_works(offline, debian_sums):
    with pytest.raises(InputError, match=r"fashion_mnist\.npz") as refused:
        load_data_set("fashion_mnist")
    lines = str(refused.value).splitlines()
    folder = Path(lines[1].removeprefix("Put these files in ").removesuffix(":"))
    for url in lines[2:-1]:
        name = url.rpartition("/")[2]
        (folder / name).write_bytes((DEBIAN / name).read_bytes())
    assert len(load_data_set("fashion_mnist").test) == 10000
