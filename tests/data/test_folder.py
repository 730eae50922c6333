import numpy as np
import pytest
from PIL import Image

from osrlib.data import folder, load_image_folder

RED, WHITE, GREY = (255, 0, 0), (255, 255, 255), (128, 128, 128)


def save(path, image=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (20, 12), RED)).save(path, **options)
    return path


@pytest.mark.parametrize(
    ("name", "image", "options", "colour"),
    [
        ("upper.JPG", Image.new("RGB", (300, 90), RED), {}, RED),
        ("tiny.bmp", Image.new("RGB", (1, 3), RED), {}, RED),
        ("a.webp", None, {"lossless": True}, RED),
        ("no suffix", None, {"format": "PNG"}, RED),
        ("really a png.jpg", None, {"format": "PNG"}, RED),
        ("grey.png", Image.new("L", (9, 9), 128), {}, GREY),
        ("bilevel.png", Image.new("1", (9, 9), 1), {}, WHITE),
        ("palette.gif", Image.new("P", (9, 9), RED), {}, RED),
        ("clear palette.png", Image.new("P", (9, 9), RED), {"transparency": 0}, WHITE),
        ("alpha.png", Image.new("RGBA", (9, 9), (0, 0, 0, 127)), {}, GREY),
        ("grey alpha.png", Image.new("LA", (9, 9), (0, 0)), {}, WHITE),
        ("cmyk.jpg", Image.new("CMYK", (9, 9), (0, 255, 255, 0)), {}, RED),
        ("16.png", Image.new("I;16", (9, 9), 128 * 257), {}, GREY),
        ("16.tif", Image.new("I;16B", (9, 9), 128 * 257), {}, GREY),
        ("float.tif", Image.new("F", (9, 9), 0.5), {}, GREY),
    ],
)
def test_every_kind_of_file_keeps_its_colour(tmp_path, name, image, options, colour):
    save(tmp_path / "a" / name, image, **options)
    X = load_image_folder(tmp_path, size=8).X
    assert (X.shape, X.dtype) == ((1, 3, 8, 8), np.uint8)
    assert np.abs(X[0].T.astype(int) - colour).max() <= 2


def test_exif_rotation_is_applied(tmp_path):
    upright = np.zeros((16, 16), np.uint8)
    upright[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # to be turned clockwise
    save(tmp_path / "a/phone.jpg", Image.fromarray(np.rot90(upright)), exif=exif)
    assert np.abs(load_image_folder(tmp_path, size=16).X[0, 0].astype(int) - upright).max() < 9


def test_names_are_kept_and_clutter_is_ignored(tmp_path):
    kept = [save(tmp_path / name) for name in ("fire lily/2020/b.png", "pense\u0301e/é 1.png")]
    for name in (
        "__MACOSX/a/b.png",
        ".ipynb_checkpoints/a.png",
        "fire lily/.ipynb_checkpoints/a.png",
    ):
        save(tmp_path / name)
    for name in (".DS_Store", "notes.csv", "fire lily/._b.png", "fire lily/Thumbs.db"):
        (tmp_path / name).write_bytes(b"clutter")
    data = load_image_folder(str(tmp_path))
    assert data.class_names == tuple(data.y) == ("fire lily", "pensée")
    assert (data.paths, data.skipped, data.X.shape) == (tuple(kept), {}, (2, 3, 224, 224))


def test_broken_files_are_named_or_skipped_with_a_count(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    cut = save(tmp_path / "a/cut.jpg", Image.fromarray(noise))
    cut.write_bytes(cut.read_bytes()[:1000])
    (tmp_path / "a/phone.HEIC").write_bytes(b"")
    good = [save(tmp_path / "a/good.png"), save(tmp_path / "b/1.png", Image.new("L", (4, 4), 9))]
    with pytest.raises(ValueError, match="2 of 4 images.*cut.jpg.*phone.HEIC.*skip_broken=True"):
        load_image_folder(tmp_path)
    with pytest.warns(UserWarning, match="2 of 4 images"):
        data = load_image_folder(tmp_path, size=4, skip_broken=True)
    assert [path.name for path in data.skipped] == ["cut.jpg", "phone.HEIC"]
    assert (list(data.paths), list(data.y), list(data.X[:, 0, 0, 0])) == (
        good,
        ["a", "b"],
        [255, 9],
    )


def test_loose_images_and_empty_classes_are_reported(tmp_path):
    save(tmp_path / "a/1.png")
    save(tmp_path / "loose.png")
    (tmp_path / "b").mkdir()
    with pytest.warns(UserWarning) as caught:
        assert load_image_folder(tmp_path).class_names == ("a",)
    assert "in no class's folder" in str(caught[0].message)
    assert "['b']" in str(caught[1].message)


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        (["1.png"], {}, "no images in subfolders"),
        (["train/a/1.png", "test/a/1.png"], {}, "lie deeper"),
        (["photos/a/1.png", "photos/b/1.png"], {}, "lie deeper.*photos"),
        (["a/1.png"], {"size": 0}, "size=0"),
        (["a/1.png"], {"size": 100_000}, "limit is 8 GiB"),
    ],
)
def test_wrong_layouts_and_sizes(tmp_path, files, options, message):
    for name in files:
        save(tmp_path / name)
    with pytest.raises(ValueError, match=message):
        load_image_folder(tmp_path, **options)


def test_a_missing_folder(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere is not a folder"):
        load_image_folder(tmp_path / "nowhere")


@pytest.mark.parametrize("side", [13_000, 60_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/huge.pgm").write_bytes(f"P5 {side} {side} 255 ".encode())
    with pytest.raises(ValueError, match=f"huge.pgm.*over {folder.MAX_PIXELS:,} pixels"):
        load_image_folder(tmp_path)
