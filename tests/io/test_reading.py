import pytest
from xopen import xopen

from ships_cli import InputError
from ships_cli.io.tables.reading import read_lines

CONTENT = b"\xef\xbb\xbfIID\tsite\r\n" + b"".join(b"s%d\tS\xe8te\r\n" % i for i in range(150_000))


@pytest.mark.parametrize("ending", ["", ".gz", ".zst"])
def test_compressed_text_reads_as_plain_text(tmp_path, ending):
    path = tmp_path / f"table{ending}"
    with xopen(path, "wb", threads=0) as file:
        file.write(CONTENT)
    lines = ["IID\tsite", *(f"s{i}\tS\udce8te" for i in range(150_000))]
    assert list(read_lines(path.rename(tmp_path / "no ending"))) == lines


@pytest.mark.parametrize("ending", [".gz", ".zst"])
@pytest.mark.parametrize("damage", [lambda data: data[:-20], lambda data: b"IID\n" + data])
def test_a_damaged_compressed_file_is_named(tmp_path, ending, damage):
    path = tmp_path / f"table{ending}"
    with xopen(path, "wb", threads=0) as file:
        file.write(CONTENT)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=f"table{ending} is damaged or cut short"):
        list(read_lines(path))
