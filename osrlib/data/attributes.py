"""Read a class × attribute table as spreadsheets save it."""

import codecs
import csv
import io
import os
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from osrlib.data.table import AttributeTable, name_key

MAX_CELLS = 2_000_000
MAX_BYTES = 100_000_000  # for a workbook, once unzipped

_YES = "yes y true t ✓ ✔ ja wahr oui vrai sí si sim verdadero"
_NO = "no n false f ✗ ✘ nein falsch non faux não falso nee"
_WORDS = dict.fromkeys(_YES.split(), 1.0) | dict.fromkeys(_NO.split(), 0.0)
_NUMBER = re.compile(r"[+-]?(?=\.?\d)(\d*|[1-9]\d{0,2}([, ']\d{3})+)(\.\d*)?(e[+-]?\d+)?")
_SWAP_MARKS = str.maketrans(".,", ",.")
_NAME_COLUMNS = ("class", "classname", "name", "label")
_ID_COLUMNS = ("id", "classid", "index", "#")
_NOTE_COLUMNS = ("note", "notes", "remark", "remarks", "comment", "comments", "description")

Rows = dict[int, list[str]]  # the rows that hold something, by their number in the file


def load_attributes(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> AttributeTable:
    """Read a CSV, TSV or xlsx table: a header of attribute names, then one row a class.

    The classes are named in the column headed "class", "name" or "label", or else in the first.
    Cells are numbers, percentages, or yes and no (1 and 0). The delimiter is detected. Titles,
    empty rows and columns, and columns headed "id" or "notes" are passed over. The limits are
    2 million cells and 100 MB.

    Args:
        path: The file.
        sheet: The worksheet's name, if several hold a table.
        decimal: ``"."`` or ``","``, if the file leaves in doubt what 1,234 means.
        encoding: For text that is neither Unicode nor Western European Windows (cp1252).

    Raises:
        ValueError: If the table is ambiguous or incomplete. It names the row, column and cause.
    """
    path = Path(path).expanduser()
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal={decimal!r} must be '.' or ','.")
    try:
        _limit(path.stat().st_size, MAX_BYTES, "bytes")
        raw = path.read_bytes()
        if raw.startswith(b"PK\x03\x04"):
            return _table(_workbook(raw, sheet), decimal, likely=".")
        rows, delimiter = _delimited(_decode(raw, encoding))
        return _table(rows, decimal, likely=None if delimiter == ";" else ".")
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise ValueError(
            f"the table is over the limit of {limit:,} {unit}. Keep only what you use."
        )


def _decode(raw: bytes, encoding: str | None) -> str:
    if encoding is None and raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    for attempt in [encoding] if encoding else ["utf-8", "cp1252"]:
        try:
            if "\0" not in (text := raw.decode(attempt)):
                return text.lstrip("\ufeff")
        except UnicodeError:
            continue
    raise ValueError("this is neither readable text nor xlsx. Save it as one, or pass encoding=.")


def _text(cell: object) -> str:
    """A workbook's own number 1.234 becomes 1.2340, which no one could take for 1234."""
    return re.sub(r"(\.\d{3})$", r"\g<1>0", str(cell)) if isinstance(cell, float) else str(cell)


def _tidy(rows: Iterable[Sequence[object]]) -> Rows:
    kept, total = {}, 0
    for number, row in enumerate(rows, start=1):
        _limit(total := total + len(row), MAX_CELLS, "cells")
        cells = ["" if cell is None else " ".join(_text(cell).split()) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            kept[number] = [unicodedata.normalize("NFC", cell) for cell in cells]
    return kept


def _delimited(text: str) -> tuple[Rows, str]:
    """Split on the rarest kind of delimiter that most lines have: commas may be decimal marks."""
    text = re.sub(r"\Asep=.(?=[\r\n])", "", text)  # Excel's hint
    lines = [line for line in re.sub(r'"[^"]*"', "q", text[:1_000_000]).splitlines() if line]
    counts = {mark: sum(mark in line.strip() for line in lines) for mark in "\t;|,"}
    delimiter = next(mark for mark in counts if counts[mark] >= 0.6 * max(counts.values()))
    _limit(text.count(delimiter) + text.count("\n"), MAX_CELLS, "cells")
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    return _tidy(reader), delimiter


def _workbook(raw: bytes, sheet: str | None) -> Rows:
    import openpyxl

    sheets = {}
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles that it drops
            _limit(sum(part.file_size for part in archive.infolist()), MAX_BYTES, "bytes")
            cells = sum(archive.read(part).count(b"</c>") for part in archive.infolist())
            _limit(cells, MAX_CELLS, "cells")
            book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            for page in book.worksheets:
                if page.title == sheet or (sheet is None and page.sheet_state == "visible"):
                    page.reset_dimensions()  # some programs state them wrongly
                    sheets[page.title] = _tidy(page.iter_rows(values_only=True))
    except ValueError:
        raise
    except Exception as error:  # from the zip, the XML or openpyxl
        raise ValueError(f"this is not a readable xlsx file ({error}). Save it again.") from error
    tables = [rows for rows in sheets.values() if sum(len(row) > 1 for row in rows.values()) > 1]
    if len(tables) > 1 or not sheets:
        cause = "several sheets hold a table" if tables else f"there is no sheet {sheet!r}"
        raise ValueError(f"{cause}. Pass sheet= one of {book.sheetnames}.")
    return tables[0] if tables else {}


def _readings(cell: str) -> dict[str, float]:
    """The cell's value under each decimal mark that makes sense of it."""
    text = cell.casefold().replace("−", "-").replace("’", "'")
    if text in _WORDS:
        return dict.fromkeys(".,", _WORDS[text])
    scale = 100 if text.endswith("%") else 1
    text = text.removesuffix("%").strip()
    spellings = {".": text, ",": text.translate(_SWAP_MARKS)}
    return {
        mark: float(re.sub("[, ']", "", spelling)) / scale
        for mark, spelling in spellings.items()
        if _NUMBER.fullmatch(spelling)
    }


def _trim(rows: Rows) -> Rows:
    """The header and the rows below it, all of one length. Titles are told by being shorter."""
    widths = Counter(len(row) for row in rows.values() if len(row) > 1)
    width = max(widths, key=lambda w: (widths[w], w), default=2)
    top = next((number for number, row in rows.items() if len(row) >= width), 0)
    rows = {number: row for number, row in rows.items() if number >= top}
    if widths.total() < 2 or len(rows) < 2:
        raise ValueError(
            "found no table. Expected a header row, then one row a class: its name and its "
            "values, separated by commas, semicolons or tabs."
        )
    width = max(map(len, rows.values()))
    _limit(width * len(rows), MAX_CELLS, "cells")
    return {number: row + [""] * (width - len(row)) for number, row in rows.items()}


def _table(rows: Rows, decimal: str | None, likely: str | None) -> AttributeTable:
    """Find the names of the classes and attributes, and read every cell or say why not."""
    rows = _trim(rows)
    top = min(rows)
    used = [c for c in range(len(rows[top])) if any(row[c] for row in rows.values())]
    header = rows.pop(top)
    keys = [name_key(cell) for cell in header]
    first = next((c for c in used if keys[c] in _NAME_COLUMNS), used[0])
    columns = [
        c
        for c in used
        if c != first
        and keys[c] not in _ID_COLUMNS
        and (keys[c] not in _NOTE_COLUMNS or all(_readings(row[c]) for row in rows.values()))
    ]

    def problem(row: int, column: int, cause: str) -> ValueError:
        name = f" ({header[column]!r})" if header[column] and row != top else ""
        return ValueError(f"row {row}, column {column + 1}{name}: {cause}")

    if not columns:
        raise problem(top, first, "there are no attributes. Add a column for each beside this.")
    numeric = [c for c in columns if _readings(header[c])]
    if 2 * len(numeric) > len(columns) and keys[first] not in ("", *_NAME_COLUMNS):
        cause = "expected attribute names, found values. Add a header row that names every column"
        raise problem(top, numeric[0], f"{cause}, or if this is it, head the names 'class'.")
    if name_key(rows[last := max(rows)][first]) in ("total", "totals", "sum", "average", "mean"):
        raise problem(last, first, "this looks like a summary, not a class. Remove the row.")
    for column in (c for c in columns if not keys[c]):
        number = next((number for number, row in rows.items() if row[column]), top)
        raise problem(number, column, f"this cell has no attribute name above it in row {top}.")
    attributes = {(top, column): header[column] for column in columns}
    classes = {(number, first): row[first] for number, row in rows.items()}
    for kind, names in (("attribute", attributes), ("class", classes)):
        earlier: dict[str, str] = {}
        for (number, column), name in names.items():
            if not (key := name_key(name)):
                raise problem(number, column, f"the {kind} has no name. Name it or remove it.")
            if key in earlier:
                raise problem(number, column, f"{name!r} repeats {earlier[key]}. Keep one.")
            earlier[key] = f"the {kind} in row {number}, column {column + 1}"

    readings = {cell: _readings(cell) for cell in {r[c] for r in rows.values() for c in columns}}
    _settle(readings, decimal, likely)
    values = np.empty((len(rows), len(columns)), dtype=np.float32)
    for i, (number, row) in enumerate(rows.items()):
        for j, column in enumerate(columns):
            meanings = set(readings[row[column]].values())
            if len(meanings) != 1 or abs(value := meanings.pop()) > 1e38:
                raise problem(number, column, _cause(row[column], readings[row[column]]))
            values[i, j] = value
    return AttributeTable(values, tuple(classes.values()), tuple(attributes.values()))


def _settle(readings: dict[str, dict[str, float]], decimal: str | None, likely: str | None) -> None:
    """Choose a reading of cells such as 1,234, where the rest of the file leaves no doubt.

    A cell such as 0,5 shows that it has decimals; only one such as 1,234.5 that it has thousands.
    """
    shown = {mark for options in readings.values() if len(options) == 1 for mark in options}
    if shown:
        likely = shown.pop() if len(shown) == 1 else None
    mark = decimal or likely
    grouped = any("." in cell and "," in cell for cell in readings)
    for cell, options in readings.items():
        if mark and mark in options and (decimal or grouped or mark in cell):
            readings[cell] = {mark: options[mark]}


def _cause(cell: str, options: dict[str, float]) -> str:
    if not cell:
        return "the cell is empty. Fill it in (0 or no for absent), or remove the row."
    if len(set(options.values())) > 1:
        return (
            f"{cell!r} could mean {options['.']:g} or {options[',']:g}. "
            "Pass decimal='.' or decimal=','."
        )
    if options:
        return f"{cell!r} is too large for float32. Rescale the column."
    return (
        f"{cell[:40]!r} is not a number, yes or no. Replace it, or if this column names the "
        "classes, head it 'class'."
    )
