import gzip
import hashlib
import shutil
import socket
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import DTD, FashionMNIST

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


def test_textures_are_the_centres_of_the_first_ten_classes(monkeypatch, offline):
    monkeypatch.setattr(DTD, "_URL", FashionMNIST.mirrors[0] + "dtd.tar.gz")
    with pytest.raises(InputError, match=r"dtd\.tar\.gz") as refused:
        load_data_set("dtd10")
    folder = Path(str(refused.value).splitlines()[1].removeprefix("Put these files in ").removesuffix(":"))
    names = list("abcdefghijkl")
    Path("source/dtd/labels").mkdir(parents=True)
    for split in ("train", "val", "test"):
        Path(f"source/dtd/labels/{split}1.txt").write_text("".join(f"{name}/0.png\n" for name in names))
    for shade, name in enumerate(names):
        Path("source/dtd/images", name).mkdir(parents=True)
        pixels = np.full((40, 120, 3), 255, np.uint8)
        pixels[:, 30:90] = shade
        Image.fromarray(pixels).save(f"source/dtd/images/{name}/0.png")
    archive = Path(shutil.make_archive(str(folder / "dtd"), "gztar", "source"))
    monkeypatch.setattr(DTD, "_MD5", hashlib.md5(archive.read_bytes()).hexdigest())
    data = load_data_set("dtd10")
    assert data.class_names == tuple(names[:10]) and data.train.x.shape == (20, 3, 32, 32)
    assert (data.test.x.flatten(1) == data.test.y[:, None]).all()
