"""Unpacking a zip, within stated limits and only into its own folder."""

import atexit
import shutil
import tempfile
import zlib
from pathlib import Path, PureWindowsPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from skin_models.errors import DatasetError

MOST_GIGABYTES, MOST_FILES = 20, 300_000
DECLARED_UTF8 = 1 << 11


def unpack(archive: Path, folder: Path, name: str, most_bytes: int = MOST_GIGABYTES << 30) -> None:
    """Every refusal comes from the zip's index, before a byte is written.

    An index cannot understate a size: Python reads no more of a file than it declares.
    """
    try:
        with ZipFile(archive) as opened:
            entries = [entry for entry in opened.infolist() if not _is_accented_folder(entry)]
            for entry in entries:
                entry.filename = _name_of(entry)
                path = PureWindowsPath(entry.filename)  # It knows both kinds of separator.
                if path.anchor or ".." in path.parts:
                    raise DatasetError(f"{name} is refused: “{entry.filename}” leaves its folder.")
            if len(entries) > MOST_FILES:
                raise DatasetError(f"{name} is refused: it holds over {MOST_FILES:,} files.")
            size = sum(entry.file_size for entry in entries)
            if size > most_bytes:
                raise DatasetError(
                    f"{name} is refused: it unpacks to {size / 2**30:,.1f} GB, and the limit is "
                    f"{most_bytes / 2**30:g} GB."
                )
            folder.mkdir(parents=True, exist_ok=True)
            if size > shutil.disk_usage(folder).free:
                raise DatasetError(f"{name} is refused: it unpacks to more than the disk has free.")
            opened.extractall(folder, entries)
    except UnicodeDecodeError:
        raise DatasetError(f"The names in {name} are not UTF-8: unpack it yourself.") from None
    except (BadZipFile, zlib.error, EOFError):
        raise DatasetError(f"{name} is not a zip file, or is damaged or cut off.") from None
    except RuntimeError:
        raise DatasetError(
            f"{name} has a password or an unusual compression: unpack it yourself."
        ) from None


def _is_accented_folder(entry: ZipInfo) -> bool:
    """Python 3.14 names one in CP437, even where its files are in UTF-8. They make it anyway."""
    return entry.is_dir() and not entry.filename.isascii()


def _name_of(entry: ZipInfo) -> str:
    name = entry.filename
    if not entry.flag_bits & DECLARED_UTF8:  # macOS writes names in UTF-8 without saying so.
        name = ZipInfo(entry.orig_filename.encode("cp437").decode()).filename
    return name.replace("\\", "/")


def as_folder(source: Path) -> Path:
    """A folder as it is, or a zip's content in a folder that lasts as long as this process."""
    if source.is_dir():
        return source
    if not source.is_file() or source.suffix.lower() != ".zip":
        raise DatasetError(f"{source} is not a folder or a zip file.")
    scratch = Path(tempfile.mkdtemp(prefix="skin-models-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    unpack(source, scratch / source.stem, source.name)
    return scratch / source.stem
