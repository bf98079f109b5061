import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from lifelong import InputError
from lifelong.streams.images import image_files, read_header, read_images

# Four flat quarters, so that every turn and flip differs and lossy formats stay close.
COLOURS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [220, 220, 220]]], np.uint8)
PICTURE = COLOURS.repeat(32, 0).repeat(48, 1)
GREY = PICTURE[..., 0]


def read(name, shape=(3, 64, 96)):
    return read_images([Path(name)], shape)[0].permute(1, 2, 0).numpy().astype(int)


@pytest.mark.parametrize(
    ("name", "mode"),
    [
        ("a.JPG", "RGB"),
        ("a.jpeg", "CMYK"),
        ("a.tif", "CMYK"),
        ("a.png", "RGBA"),
        ("a.gif", "P"),
        ("a.bmp", "P"),
        ("a.webp", "RGB"),
        ("a.ppm", "RGB"),
    ],
)
def test_every_form_of_a_picture_reads_alike(name, mode):
    Image.fromarray(PICTURE).convert(mode, palette=Image.Palette.ADAPTIVE).save(name)
    assert np.abs(read(name) - PICTURE).mean() < 3


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("8.png", GREY),
        ("16.png", GREY.astype(np.uint16) * 257),
        ("16.pgm", GREY.astype(np.uint16) * 257),
        ("16.tif", (GREY.astype(np.uint16) * 257).astype(">u2")),
        ("float.tif", GREY.astype(np.float32) / 255),
    ],
)
def test_grey_of_any_depth_keeps_its_shades(name, pixels):
    Image.fromarray(pixels).save(name)
    assert (read(name) == GREY[..., None]).all() and read_header(Path(name)).is_grey


def test_transparency_shows_white():
    ink = np.zeros((64, 96, 4), np.uint8)
    ink[..., 3] = GREY
    Image.fromarray(ink).save("ink.png")
    assert np.array_equal(read("ink.png", (1, 64, 96))[..., 0], 255 - GREY)


@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation_is_undone(name, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(PICTURE, turns)).save(name, exif=exif)
    assert np.abs(read(name) - PICTURE).mean() < 3 and read_header(Path(name))[:2] == (64, 96)


def test_a_large_photo_is_shrunk_whole():
    Image.fromarray(PICTURE.repeat(12, 0).repeat(12, 1)).save("large.jpg")
    assert np.abs(read("large.jpg", (3, 16, 16))[::15, ::15] - COLOURS).max() < 4


def test_rows_keep_their_order_and_progress_reaches_the_total():
    paths, heard = [Path(f"{shade}.png") for shade in range(40)], []
    for shade, path in enumerate(paths):
        Image.new("L", (3 + shade, 5), shade).save(path)
    images = read_images(paths, (1, 1, 1), lambda label, done, total: heard.append((done, total)))
    assert images.flatten().tolist() == list(range(40))
    assert heard == sorted(heard) and heard[-1] == (40, 40)


def png_claiming(side):
    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + struct.pack(">IIB4x", side, side, 8)) + chunk(b"IDAT")


def test_every_bad_file_is_named_with_its_fault():
    Image.fromarray(PICTURE).save("good.jpg")
    whole = Path("good.jpg").read_bytes()
    bad = {
        "cut.jpg": (whole[:-200], "damaged"),
        "empty.png": (b"", "damaged, or not an image"),
        "phone.HEIC": (b"....ftypheic", "HEIC is not supported"),
        "large.png": (png_claiming(13_300), "past the limit"),
        "huge.png": (png_claiming(100_000), "past the limit"),
    }
    for name, (content, _) in bad.items():
        Path(name).write_bytes(content)
    with pytest.raises(InputError, match="6 of 7 images") as refused:
        read_images([Path(name) for name in ("good.jpg", "absent.jpg", *bad)], (3, 8, 8))
    assert all(f"{name} ({fault}" in str(refused.value) for name, (_, fault) in bad.items())
    assert "absent.jpg (No such file" in str(refused.value) and "good.jpg" not in str(refused.value)


def test_stray_files_and_circular_links_are_passed_over():
    strays = ["a/.DS_Store", "a/._1.jpg", "a/Thumbs.db", "a/notes.txt", "__MACOSX/a/1.jpg", ".cache/1.png"]
    for name in ["b/2.PNG", "a/deep/3.webp", "a/1.jpg", *strays]:
        Path("f", name).parent.mkdir(parents=True, exist_ok=True)
        Path("f", name).touch()
    Path("f/b/back").symlink_to("..")
    assert image_files(Path("f")) == [Path("f", name) for name in ("a/1.jpg", "a/deep/3.webp", "b/2.PNG")]


def test_the_decoder_loads_neither_avalanche_nor_torchvision():
    code = (
        "import sys, lifelong.streams.images; sys.exit(bool({'avalanche', 'torchvision'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
