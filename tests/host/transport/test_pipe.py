import pytest

from swaw_async.client.pipe import pipe_name


def fnv1a(units):
    digest = 14695981039346656037
    for unit in units:
        digest = (digest ^ unit) * 1099511628211 % 2**64
    return f"{digest:016x}"


def named(path, user="admin"):
    units = [*map(ord, path), 0, *map(ord, user)]
    return rf"\\.\pipe\swaw-harness-v3-{fnv1a(units)}-{user}"


def test_the_reference_hash_is_fnv1a():
    assert fnv1a(b"foobar") == "85944171f73967e8"


@pytest.mark.parametrize(
    ("data_home", "hashed"),
    [
        (r"C:\Tools\Swaw\data", r"c:\tools\swaw"),
        ("C:/Tools/Swaw/Data/", r"c:\tools\swaw"),
        (r"\\?\C:\Tools\Swaw\data", r"c:\tools\swaw"),
        (r"\\?\UNC\Server\Share\data", r"\\server\share"),
        (r"C:\data", "c:"),
        (r"C:\Project\.swaw", r"c:\project\.swaw"),
        (r"C:\Project\metadata", r"c:\project\metadata"),
        ("C:\\É项目\\data", "c:\\É项目"),
        ("C:\\\U0001f600\\data", "c:\\\ud83d\ude00"),
        ("C:\\\udc00\\data", "c:\\\udc00"),
    ],
)
def test_the_name_hashes_whole_units_of_the_normalised_path(data_home, hashed):
    assert pipe_name(data_home, "admin") == named(hashed)
    assert pipe_name(data_home, "alice") == named(hashed, "alice")
