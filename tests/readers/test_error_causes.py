import errno
import os
import pickle
import zipfile

import av
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

from danioflow import read_tracks
from danioflow.archive.verify import verify_archive
from danioflow.core.errors import InputError
from danioflow.io.spreadsheets import _count_spanned_cells, translate_parse_errors
from danioflow.video.decoding import VideoFile


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        ImportError("no module"),
        AttributeError("no attribute"),
        TypeError("got an unexpected keyword argument 'load_merged_cells'"),
        KeyboardInterrupt(),
    ],
)
def test_environment_error_propagates(error):
    with pytest.raises(type(error)), translate_parse_errors("a.xlsx", "workbook"):
        raise error


def test_signature_mismatch_propagates():
    with pytest.raises(TypeError), translate_parse_errors("a.parquet", "Parquet file"):
        pq.ParquetFile("a.parquet", unknown_option=True)


def test_error_in_package_code_propagates():
    with (
        pytest.raises(ValueError, match="unpack") as caught,
        translate_parse_errors("a.xlsx", "workbook"),
    ):
        _count_spanned_cells([()])
    assert not isinstance(caught.value, InputError)


def test_rust_panic_is_reported_as_damage():
    with pytest.raises(InputError, match="damaged"), translate_parse_errors("a.xlsx", "workbook"):
        raise type("PanicException", (BaseException,), {})("index out of bounds")


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO, errno.ENOMEM])
def test_os_error_in_verify_is_not_reported_as_damage(tmp_path, monkeypatch, code):
    def raise_error(*_):
        raise OSError(code, os.strerror(code))

    (path := tmp_path / "a.zip").touch()
    monkeypatch.setattr(zipfile, "ZipFile", raise_error)
    with pytest.raises(InputError, match=rf"cannot be read \({os.strerror(code)}\)$"):
        verify_archive(path)


@pytest.mark.parametrize("code", [errno.EACCES, errno.ENOMEM])
def test_os_error_in_decoder_is_not_reported_as_damage(monkeypatch, code):
    monkeypatch.setattr(av, "open", lambda _: av.error.err_check(-code))
    with pytest.raises(InputError, match=rf"cannot be read \({os.strerror(code)}\)$"):
        VideoFile("a.mp4")


@pytest.mark.parametrize("opcode", [pickle.BINBYTES8, pickle.BYTEARRAY8, pickle.FRAME])
def test_corrupt_pickle_length_is_not_a_memory_error(tmp_path, opcode):
    with (path := tmp_path / "trajectories.npy").open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        file.write(b"\x80\x05" + opcode + (1 << 60).to_bytes(8, "little"))
    with pytest.raises(InputError, match="damaged"):
        read_tracks(path, fps=25)


@pytest.mark.parametrize("arrays", [{"X": [1.0]}, {"X": [1.0], "Y": ["text"]}])
def test_invalid_npz_array_is_an_input_error(tmp_path, arrays):
    np.savez(path := tmp_path / "video_id1.npz", frame=[0], **arrays)
    with pytest.raises(InputError, match=r"TRex export with .* `y`"):
        read_tracks(path, fps=25)


@pytest.mark.parametrize("value", [None, 3, np.float64(3), {"trajectories": 1}, {1}, [], "", "ab"])
def test_npy_pickle_that_is_not_an_array_is_an_input_error(tmp_path, value):
    with (path := tmp_path / "trajectories.npy").open("wb") as file:
        header = {"descr": "|O", "fortran_order": False, "shape": ()}
        np.lib.format.write_array_header_1_0(file, header)
        pickle.dump(value, file)
    with pytest.raises(InputError, match=r"trajectories\.npy: the npy file is damaged"):
        read_tracks(path, fps=25)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("frames_per_second", 10**400),
        ("id_probabilities", np.ones((3, 2, 2))),
        ("id_probabilities", np.full((3, 2), "text")),
    ],
    ids=["overflow", "shape", "dtype"],
)
def test_invalid_idtrackerai_entry_is_an_input_error(tmp_path, key, value):
    np.save(path := tmp_path / "a.npy", {"trajectories": np.ones((3, 2, 2)), key: value})
    with pytest.raises(InputError, match=f"a trajectories file with .* `{key}`"):
        read_tracks(path, fps=25)


@pytest.mark.parametrize("body_part", [3, ["head"]])
def test_deeplabcut_label_that_is_not_text_is_an_input_error(tmp_path, body_part):
    labels = [("scorer", body_part, axis) for axis in "xy"]
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["df/table"] = np.zeros(2, [("index", "i8"), ("values_block_0", "f8", (2,))])
        file["df/table"].attrs["values_block_0_kind"] = np.bytes_(pickle.dumps(labels, 0))
    with pytest.raises(InputError, match="not a DeepLabCut file of predictions"):
        read_tracks(path, fps=25)
