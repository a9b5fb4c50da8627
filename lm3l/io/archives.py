"""Guards for zip files, which can be small and still unpack to something huge."""

import zipfile
import zlib

from lm3l.core.errors import InputError
from lm3l.core.limits import MAX_FILE_BYTES, MAX_UNPACKED_BYTES

# What zipfile raises for a cut, corrupt, encrypted or oddly compressed archive.
DAMAGED_ARCHIVE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError)


class TooLarge(InputError):
    """A file is past a limit on size."""


def check_file_size(size: int, limit: int = MAX_FILE_BYTES) -> None:
    if size > limit:
        raise TooLarge(f"The file is past the limit of {limit // 2**20:,} MB; use a part of it.")


def check_unpacked_bytes(size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise TooLarge(
            f"The file unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GB; "
            "use a part of it."
        )


def check_unpacked_size(archive: zipfile.ZipFile) -> None:
    check_unpacked_bytes(sum(member.file_size for member in archive.infolist()))
