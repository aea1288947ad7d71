"""Arrays from NumPy, HDF5, JSON and pickle files, read without running code from the file."""

import io
import math
import pickle
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, ClassVar

import msgspec
import numpy as np
from numpy.lib import format as npy

from danioflow.core.errors import InputError
from danioflow.io.spreadsheets import translate_parse_errors
from danioflow.readers.table import File
from danioflow.readers.validation import MAX_VALUES, check_limit


@contextmanager
def open_hdf5(file: File) -> Iterator[Any]:
    """Yield the root group of `file`. Errors of h5py become InputErrors."""
    import h5py

    with (
        translate_parse_errors(file.path, "HDF5 file"),
        h5py.File(file.path, "r", locking=False) as root,
    ):
        yield root


@contextmanager
def open_npz(file: File) -> Iterator[zipfile.ZipFile]:
    """Yield `file` as a zip archive. Errors of zipfile and NumPy become InputErrors."""
    with translate_parse_errors(file.path, "npz file"), zipfile.ZipFile(file.path) as archive:
        yield archive


def validate_dataset(file: File, dataset: Any) -> Any:
    """Return the HDF5 `dataset` if it is within the limit: a small file can declare any size."""
    if getattr(dataset, "shape", None) is None:
        raise file.create_format_error(f"a file with an array at {dataset.name}")
    check_limit(file.name, _count_values(dataset.shape, dataset.dtype), MAX_VALUES, "values")
    return dataset


def read_json[T](path: Path, schema: type[T], max_bytes: int) -> T:
    """Return the fields of `schema` from the JSON file at `path`, with None for NaN."""
    with translate_parse_errors(path, "JSON file"):
        check_limit(str(path), path.stat().st_size, max_bytes, "bytes of JSON")
        data = path.read_bytes()
        for token in (b"NaN", b"-Infinity", b"Infinity"):  # Python writes these; JSON has none
            data = data.replace(token, b"null")
        return msgspec.json.decode(data, type=schema)


def decode_strings(values: Any) -> list[str]:
    """Return `values` as strings, with bytes decoded as UTF-8."""
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]


def read_npy(file: File, stream: IO[bytes], max_values: int) -> Any:
    """Return the array of at most `max_values` in `stream`, or the object pickled in it."""
    major_version, _ = npy.read_magic(stream)
    read_header = npy.read_array_header_1_0 if major_version == 1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    if dtype.hasobject:
        check_limit(file.name, file.path.stat().st_size // 8, MAX_VALUES, "values")
        # A member of an npz file may decompress to any size.
        max_bytes = file.path.stat().st_size if file.container == "npz" else -1
        objects = load_pickle(file, stream.read(max_bytes))
        if not (isinstance(objects, list) and objects):
            raise pickle.UnpicklingError("its pickle is not an array of objects")
        return objects[0]
    check_limit(file.name, _count_values(shape, dtype), max_values, "values")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def load_pickle(file: File, data: bytes) -> Any:
    """Unpickle built-in types and NumPy arrays from `data`. Any other class is an InputError.

    Arrays are reconstructed here, since NumPy does not validate the state in a pickle.
    """

    # The pure-Python unpickler, since the C one allocates its memo by an index in the file.
    class RestrictedUnpickler(pickle._Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if module.partition(".")[0] == "numpy" and name in _NUMPY_SUBSTITUTES:
                return lambda *arguments: _NUMPY_SUBSTITUTES[name](*arguments)
            raise file.create_error(
                f"it would run {module[:40]}.{name[:40]} when loaded, which danioflow "
                "never does; export the tracks as CSV or HDF5"
            )

        def load_bytearray8(self) -> None:
            """Read a bytearray without first allocating its declared length."""
            self.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))  # type: ignore[attr-defined]

        dispatch: ClassVar[Any] = pickle._Unpickler.dispatch | {
            pickle.BYTEARRAY8[0]: load_bytearray8
        }

    try:
        # Unlike a file object, BytesIO does not allocate the length that the pickle requests.
        return _restore_arrays(RestrictedUnpickler(io.BytesIO(data)).load())
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError) as error:
        # The file's opcodes determine the calls and their arguments, so these are parse errors.
        raise pickle.UnpicklingError(str(error)) from error


def _count_values(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """Return the size of an array in 8-byte values."""
    return math.prod(shape) * math.ceil(dtype.itemsize / 8)


class _NumpyPlaceholder:
    """Substitutes for a NumPy class in a pickle, and records its arguments and state."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _decode_array(data: bytes, dtype: _NumpyPlaceholder, shape: Any = (), order: Any = "C") -> Any:
    """Return the array or scalar in `data`, from the arguments that NumPy pickles for it."""
    real_dtype = np.dtype(str(dtype.arguments[0])).newbyteorder(dtype.state[1].replace("|", "="))
    return np.frombuffer(data, real_dtype).reshape(shape, order=order)[()]


def _restore_arrays(value: Any, max_depth: int = 2) -> Any:
    """Replace the placeholders in `value` by arrays, or by lists for arrays of objects."""
    if isinstance(value, _NumpyPlaceholder):
        _, shape, dtype, is_fortran, data = value.state
        if not isinstance(data, list):
            return _decode_array(data, dtype, shape, "F" if is_fortran else "C")
        return [_restore_arrays(item, max_depth - 1) for item in data] if max_depth else data
    if isinstance(value, dict) and max_depth:
        return {key: _restore_arrays(item, 0) for key, item in value.items()}
    return value


_NUMPY_SUBSTITUTES: dict[str, Any] = {
    "ndarray": _NumpyPlaceholder,
    "dtype": _NumpyPlaceholder,
    "_reconstruct": _NumpyPlaceholder,
    "scalar": lambda dtype, data: _decode_array(data, dtype),
    "_frombuffer": _decode_array,
}
