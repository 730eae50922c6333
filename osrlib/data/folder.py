"""A folder of photographs, one subfolder a class."""

import os
import unicodedata
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MAX_PIXELS = 150_000_000  # in one file
MAX_BYTES = 8 * 2**30  # in the result: 57,000 images at 224 pixels

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "PPM", "JPEG2000", "AVIF")
_SUFFIXES = (
    ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .ppm .pgm .pbm .jp2 .avif "
    ".heic .heif .jxl .dng .cr2 .cr3 .nef .arw"  # unreadable, but never to be dropped in silence
)
_CLUTTER = (".", "__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True, eq=False)
class ImageFolder:
    """Images in the order of their paths, labelled by the names of their folders."""

    X: np.ndarray = field(repr=False)
    """uint8, (N, 3, size, size)."""
    y: np.ndarray = field(repr=False)
    """Each image's class name."""
    class_names: tuple[str, ...]
    paths: tuple[Path, ...] = field(repr=False)
    skipped: dict[Path, str] = field(repr=False)
    """The broken files that were left out, each with the reason."""


def load_image_folder(
    folder: str | os.PathLike[str], *, size: int = 224, skip_broken: bool = False
) -> ImageFolder:
    """Read ``folder/<class>/<image>``, in any common format and at any depth within a class.

    Each image is turned upright, laid on white where it is transparent, cropped to its central
    square and resized. Hidden files and files that are not images are passed over. The limits
    are 150 million pixels in a file and 8 GiB in the result.

    Args:
        folder: Holds one subfolder a class.
        size: Side in pixels. 224 suits a pretrained backbone, and 32 a model of raw pixels.
        skip_broken: Leave out files that cannot be read, with a warning that counts them.

    Raises:
        ValueError: If files are broken or too large (it names them), or there are no classes.
    """
    folder = Path(folder).expanduser()
    if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 1:
        raise ValueError(f"size={size!r} must be a positive number of pixels, such as 224.")
    if not folder.is_dir():
        raise FileNotFoundError(f"{folder} is not a folder. Name one with a subfolder a class.")
    found = [path for path in _walk(folder) if _is_image(path)]
    files = [path for path in found if path.parent != folder]
    tops = sorted({path.relative_to(folder).parts[0] for path in files})
    if not files:
        raise ValueError(
            f"There are no images in subfolders of {folder}. Make one subfolder a class, such as "
            f"{folder / 'cat'}, and put its images inside."
        )
    parts = {top.lower() for top in tops} <= {"train", "val", "valid", "validation", "test"}
    if (parts or len(tops) == 1) and all(path.parent.parent != folder for path in files):
        raise ValueError(
            f"The classes seem to lie deeper than {folder}, which holds only {', '.join(tops)}. "
            f"Name the folder just above them, such as {folder / tops[0]}."
        )
    if (need := len(files) * 3 * int(size) ** 2) > MAX_BYTES:
        raise ValueError(
            f"{len(files):,} images at size={size} take {need / 2**30:,.1f} GiB, and the limit "
            f"is {MAX_BYTES / 2**30:g} GiB. Lower size, or load fewer at a time."
        )

    X = np.empty((len(files), 3, size, size), dtype=np.uint8)
    paths: list[Path] = []
    skipped: dict[Path, str] = {}
    for path in files:
        try:
            X[len(paths)] = _read(path, size)
            paths.append(path)
        except UnidentifiedImageError:
            skipped[path] = "damaged, or in a format to convert to JPEG or PNG first"
        except Image.DecompressionBombError:  # also Pillow's own, from its higher limit
            skipped[path] = f"over {MAX_PIXELS:,} pixels: make it smaller"
        except Exception as error:  # each decoder has its own kinds
            skipped[path] = str(error)
    if skipped:
        listed = "; ".join(f"{path} ({why})" for path, why in list(skipped.items())[:5])
        report = f"{len(skipped)} of {len(files)} images cannot be read: {listed}"
        report += "; ..." if len(skipped) > 5 else "."
        if not skip_broken or not paths:
            raise ValueError(report + (" Fix them, or pass skip_broken=True." if paths else ""))
        warnings.warn(f"{report} They are left out, and listed in .skipped.", stacklevel=2)
    labels = [path.relative_to(folder).parts[0] for path in paths]
    if loose := len(found) - len(files):
        warnings.warn(f"Left out {loose} images of {folder} in no class's folder.", stacklevel=2)
    if empty := {path.name for path in _entries(folder) if path.is_dir()} - set(labels):
        warnings.warn(f"Left out folders with no readable image: {sorted(empty)}.", stacklevel=2)
    labels = [unicodedata.normalize("NFC", label) for label in labels]  # macOS splits accents off
    return ImageFolder(
        X[: len(paths)], np.array(labels), tuple(sorted(set(labels))), tuple(paths), skipped
    )


def _entries(folder: Path) -> list[Path]:
    return sorted((p for p in folder.iterdir() if not p.name.startswith(_CLUTTER)), key=str)


def _walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if (real := folder.resolve()) not in above:  # a link may lead back up
        for path in _entries(folder):
            yield from _walk(path, (*above, real)) if path.is_dir() else [path]


def _open(path: Path) -> Image.Image:
    Image.init()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # MAX_PIXELS rules
        return Image.open(path, formats=[name for name in _FORMATS if name in Image.OPEN])


def _is_image(path: Path) -> bool:
    """By its suffix or, as downloads often have none, by its first bytes."""
    if path.suffix.lower() in _SUFFIXES.split():
        return True
    try:
        with _open(path):
            return True
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        return isinstance(error, Image.DecompressionBombError)


def _read(path: Path, size: int) -> np.ndarray:
    with _open(path) as file:
        if file.width * file.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        file.draft(None, (2 * size, 2 * size))  # a large JPEG decodes quickly at a smaller scale
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255, not scale them
        values = np.asarray(image, dtype=np.float32)
        white = 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values lie outside 0 to {white}: save it with 8 or 16 bits")
        image = Image.fromarray((values * (255 / white)).round().astype(np.uint8))
    if image.mode != "RGB" or "transparency" in image.info:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    image = ImageOps.fit(image, (size, size), Image.Resampling.BICUBIC)
    return np.asarray(image).transpose(2, 0, 1)
