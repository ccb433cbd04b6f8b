"""The command against SeaweedFS and Azurite, always with an explicit endpoint and static credentials."""

import base64
import json
import random
import subprocess
import time

import pyarrow.parquet as pq
import pytest
from conftest import BINARY
from stores import BUCKET, SECRET, Azurite, Seaweed, proxy


@pytest.fixture(scope="module", params=[Seaweed, Azurite])
def store(request, tmp_path_factory):
    with request.param().start(tmp_path_factory.mktemp("store")) as started:
        yield started


@pytest.fixture
def convert(store, tmp_path):
    def run(*arguments, environment=None, status=0, temporary=tmp_path):
        command = [BINARY, "convert", *arguments, "--temp-dir", temporary]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment or store.environment(), capture_output=True
        )
        said = done.stderr.decode()
        assert done.returncode == status, said
        assert SECRET not in said
        return said

    return run


def records(numbers, extra=""):
    return ("<d>" + "".join(f'<r n="{n}" k="a {n % 2}">{extra}</r>' for n in numbers) + "</d>").encode()


def read(store, key):
    return pq.read_table(f"{BUCKET}/{key}", filesystem=store.files)


def numbers(store, key):
    return sorted(read(store, key)["n"].to_pylist())


def test_a_large_object_goes_in_and_out_in_parts(store, convert):
    texts = [base64.b64encode(random.Random(n).randbytes(6000)).decode() for n in range(2500)]
    store.put("large/in.xml", ("<d>" + "".join(f"<r><t>{text}</t></r>" for text in texts) + "</d>").encode())
    arguments = [store.url("large/in.xml"), "-o", store.url("large/out.parquet"), "--compression", "none"]
    convert(*arguments)
    assert read(store, "large/out.parquet")["t"].to_pylist() == texts
    assert "the output exists" in convert(*arguments, status=1)


def test_appends_evolves_and_overwrites(store, convert):
    store.put("night/1.xml", records([1, 2, 3]))
    arguments = [store.url("night/"), "-o", store.url("set"), "--partition-by", "k"]
    convert(*arguments, "--append")
    assert "already loaded" in convert(*arguments, "--append")

    store.put("night/2.xml", records([4, 5], "<x>7</x>"))
    assert "--evolve" in convert(*arguments, "--append", status=1)
    assert numbers(store, "set") == [1, 2, 3]
    convert(*arguments, "--append", "--evolve")
    rows = read(store, "set").sort_by("n").to_pylist()
    assert rows == [{"n": n, "x": 7 if n > 3 else None, "k": f"a {n % 2}"} for n in range(1, 6)]
    parts = [f"k=a%20{k}/part-0000{number}.parquet" for k in (0, 1) for number in (0, 1)]
    assert store.keys("set") == ["_xml2parquet.json", *parts]
    manifest = store.files.open_input_file(f"{BUCKET}/set/_xml2parquet.json").read().decode()
    assert [loaded["id"] for loaded in json.loads(manifest)["inputs"]] == [
        store.url(f"night/{n}.xml") for n in (1, 2)
    ]
    assert SECRET not in manifest

    store.put("night/1.xml", records([7, 8, 9]))
    assert "changed since it was loaded" in convert(*arguments, "--append", status=1)
    store.put("set/_notes.txt", b"theirs")
    convert(store.url("night/1.xml"), "-o", store.url("set"), "--overwrite")
    assert store.keys("set") == ["_notes.txt", "_xml2parquet.json", "part-00000.parquet"]
    assert numbers(store, "set") == [7, 8, 9]


def test_a_listing_of_several_pages_is_read_whole(store, convert, tmp_path):
    count, pages = store.page + 5, []
    for n in range(count):
        store.put(f"many/{n}.xml", records([n]))

    def rewrite(path):
        pages.extend([path] if "comp=list" in path or "list-type" in path else [])
        return f"{path}&maxresults={store.page}" if "comp=list" in path else path

    with proxy(store.port, rewrite=rewrite) as port:
        environment = store.environment(port)
        if environment.pop("AZURE_STORAGE_ACCOUNT_KEY", None):
            environment["AZURE_STORAGE_SAS_KEY"] = store.signature()
        convert(store.url("many/"), "-r", "r", "-o", "all.parquet", environment=environment)
    assert pq.read_table(tmp_path / "all.parquet")["n"].to_pylist() == list(range(count))
    assert len(pages) > 1


@pytest.mark.parametrize("trouble", ["503", "drop", "lose", "cut"])
def test_trouble_with_every_kind_of_request_is_survived(store, convert, trouble):
    store.put(f"{trouble}.xml", records(range(500)))
    troubled = set()

    def fault(method, path):
        first = (method, path) not in troubled and (trouble != "cut" or (method == "GET" and ".xml" in path))
        troubled.update([(method, path)] if first else [])
        return trouble if first else None

    with proxy(store.port, fault) as port:
        convert(
            store.url(f"{trouble}.xml"),
            "-o",
            store.url(trouble),
            "--append",
            environment=store.environment(port),
        )
    assert troubled
    assert numbers(store, trouble) == list(range(500))
    assert store.keys(trouble) == ["_xml2parquet.json", "part-00000.parquet"]


# One store is enough, since the stall takes 30 seconds to be noticed.
@pytest.mark.parametrize("store", [Seaweed], indirect=True)
def test_a_stalled_read_is_retried(store, convert):
    store.put("stall.xml", records(range(3)))
    stalls = iter([90])
    with proxy(store.port, lambda method, path: time.sleep(next(stalls, 0))) as port:
        started = time.monotonic()
        convert(store.url("stall.xml"), "-o", "out.parquet", environment=store.environment(port))
        assert time.monotonic() - started < 90


def test_a_kill_at_each_write_leaves_every_row_once(store, convert, tmp_path):
    (tmp_path / "1.xml").write_bytes(records([1, 2]))
    (tmp_path / "2.xml").write_bytes(records([3, 4], "<x>7</x>"))
    for survived in range(100):
        key, writes, process = f"killed/{survived}", [], []
        arguments = ["2.xml", "-o", store.url(key), "--append", "--evolve"]
        convert("1.xml", "-o", store.url(key))

        def fault(method, path, writes=writes, survived=survived, process=process):
            writes.extend([path] if method not in ("GET", "HEAD") else [])
            if len(writes) > survived:
                process[0].kill()
                return "drop"

        with proxy(store.port, fault) as port:
            command = [BINARY, "convert", "-q", *arguments, "--temp-dir", tmp_path]
            process.append(subprocess.Popen(command, cwd=tmp_path, env=store.environment(port)))
            status = process[0].wait()
        convert(*arguments)
        assert read(store, key).sort_by("n")["x"].to_pylist() == [None, None, 7, 7]
        assert store.keys(key) == ["_xml2parquet.json", "part-00000.parquet", "part-00001.parquet"]
        assert sorted(path.name for path in tmp_path.iterdir()) == ["1.xml", "2.xml"]
        if status == 0:
            break
    assert status == 0 and survived > 5


@pytest.fixture
def three_loads(tmp_path):
    """The inputs 1.xml to 3.xml, and a temporary folder for a second writer."""
    for n in (1, 2, 3):
        (tmp_path / f"{n}.xml").write_bytes(records([n, n + 10]))
    (tmp_path / "other").mkdir()


@pytest.mark.usefixtures("three_loads")
def test_of_two_writers_the_slower_adds_nothing(store, convert, tmp_path):
    arguments, overtaken = ["-o", store.url("two"), "--append"], []
    convert("1.xml", *arguments)

    def overtake(method, path):
        if method == "PUT" and path.endswith("_xml2parquet.json") and not overtaken:
            overtaken.append(convert("3.xml", *arguments, temporary=tmp_path / "other"))

    with proxy(store.port, overtake) as port:
        assert "another run" in convert("2.xml", *arguments, environment=store.environment(port), status=1)
    assert numbers(store, "two") == [1, 3, 11, 13]
    convert("2.xml", *arguments)
    assert numbers(store, "two") == [1, 2, 3, 11, 12, 13]


@pytest.mark.usefixtures("three_loads")
def test_a_commit_whose_answer_is_lost_counts_though_another_follows(store, convert, tmp_path):
    arguments, puts = ["-o", store.url("lost"), "--append"], []
    convert("1.xml", *arguments)

    def lose_and_overtake(method, path):
        if method == "PUT" and path.endswith("_xml2parquet.json"):
            puts.append(path)
            return "lose" if len(puts) == 1 else None
        if puts and path.endswith("_xml2parquet.json") and (tmp_path / "3.xml").exists():
            convert("3.xml", *arguments, temporary=tmp_path / "other")
            (tmp_path / "3.xml").unlink()

    with proxy(store.port, lose_and_overtake) as port:
        convert("2.xml", *arguments, environment=store.environment(port))
    assert numbers(store, "lost") == [1, 2, 3, 11, 12, 13]


def test_a_wrong_key_is_not_shown(store, convert, tmp_path):
    (tmp_path / "in.xml").write_bytes(records([1, 2]))
    wrong = base64.b64encode(b"not the right key").decode()
    for output in ("denied", "denied.parquet"):
        said = convert(
            "in.xml", "-o", store.url(output), environment=store.environment(secret=wrong), status=1
        )
        assert store.url("denied") in said and wrong not in said
