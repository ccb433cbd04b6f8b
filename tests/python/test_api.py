import gzip
import io
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import xml2parquet
from xml2parquet import _options

ROWS = 3000
ITEM = '<item id="{0}"><price>{0}.50</price><tag>a</tag><tag>b{0}</tag><at>2024-01-02T03:04:05Z</at></item>\n'
XML = ("<shop>\n" + "".join(map(ITEM.format, range(ROWS))) + "</shop>").encode()


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.xml"
    path.write_bytes(XML)
    return path


class Unseekable:
    def __init__(self, content):
        self.read = io.BytesIO(content).read


def test_convert_writes_what_the_command_does(shop, tmp_path, command_table):
    output = tmp_path / "out.parquet"
    report = xml2parquet.convert(
        shop, output, with_=["row", "line"], threads=2, chunk_size="4kB", record=None
    )
    assert pq.read_table(output) == command_table(shop, "--with", "row,line")
    assert (report.record, report.rows, report.xml_bytes) == ("/shop/item", ROWS, len(XML))
    assert report.outputs == [xml2parquet.FileReport(str(output), output.stat().st_size, ROWS)]


@pytest.mark.parametrize(
    "source",
    [
        lambda path: path,
        lambda path: str(path.parent / "*.xml"),
        lambda _: XML,
        lambda _: memoryview(XML),
        lambda _: gzip.compress(XML),
        lambda _: io.BytesIO(XML),
        lambda _: gzip.open(io.BytesIO(gzip.compress(XML))),  # noqa: SIM115
        lambda _: Unseekable(XML),
    ],
)
def test_every_kind_of_source_gives_the_commands_rows(source, shop, command_table):
    assert pa.table(xml2parquet.read_xml(source(shop), chunk_size=10_000)) == command_table(shop)


def test_sources_of_different_kinds_are_read_in_order(shop):
    with shop.open("rb") as file:
        table = pa.table(xml2parquet.read_xml([XML, file, io.BytesIO(XML)], with_="file"))
    assert table["_file"].to_pylist() == ["<bytes>"] * ROWS + [str(shop)] * ROWS + ["<stream>"] * ROWS


@pytest.mark.parametrize("pinned", [False, True])
@pytest.mark.parametrize("in_python", [False, True])
def test_every_consumer_gets_all_the_rows(shop, pinned, in_python):
    job = xml2parquet.schema(shop) if pinned else None
    rows = xml2parquet.read_xml(io.BytesIO(XML) if in_python else shop, job=job, chunk_size=20_000)
    ids = list(range(ROWS))
    assert rows.columns == pa.schema(rows).names == ["id", "price", "tag", "at"]
    assert pl.DataFrame(rows)["id"].to_list() == ids
    assert pa.table(rows)["id"].to_pylist() == ids
    assert pd.DataFrame.from_arrow(rows)["id"].to_list() == ids
    assert duckdb.sql("select count(*) from rows a join rows b using (id)").fetchall() == [(ROWS,)]


def test_a_stream_that_cannot_seek_serves_one_consumer():
    rows = xml2parquet.read_xml(Unseekable(XML))
    assert duckdb.sql("select count(id) from rows").fetchall() == [(ROWS,)]
    with pytest.raises(pa.ArrowException, match="only once"):
        pa.table(rows)


def test_an_input_that_changes_between_consumers_is_refused(shop):
    rows = xml2parquet.read_xml(shop)
    pa.table(rows)
    shop.write_text("<shop><item other='1'/><item/></shop>")
    with pytest.raises(pa.ArrowException, match="has changed"):
        pa.table(rows)


def test_a_stream_reports_what_it_skipped(shop):
    broken = XML.replace(b"7.50</price>", b"7.50</prize>", 1)
    assert xml2parquet.read_xml(broken, on_error="skip").report.skipped == 1
    rows = xml2parquet.read_xml(broken, on_error="skip", job=xml2parquet.schema(shop))
    assert rows.report is None
    assert (len(pa.table(rows)), rows.report.skipped) == (ROWS - 1, 1)


def test_inspect_and_documents_say_what_the_command_does(shop, command):
    assert xml2parquet.inspect(shop) == json.loads(command("inspect", "--json", shop))
    assert xml2parquet.documents(shop.parent) == command("convert", "--dry-run", shop.parent).splitlines()


def test_pairs_may_be_dicts(shop, command_table):
    rows = xml2parquet.read_xml(
        shop, type={"id": "int16"}, rename={"at": "when"}, field={"tag": {"first": True}}
    )
    assert pa.table(rows) == command_table(shop, "--type=id=int16", "--rename=at=when", "--first=tag")


def test_a_job_is_a_path_or_text(shop, tmp_path):
    job, path = xml2parquet.schema(shop), tmp_path / "job.toml"
    path.write_text(job)
    for given in (job, path, str(path)):
        table = pa.table(xml2parquet.read_xml(b"<shop><item><tag>7</tag></item></shop>", job=given))
        assert table.to_pylist() == [{"id": None, "price": None, "tag": ["7"], "at": None}]


def test_an_error_in_a_pinned_stream_is_never_taken_for_its_end(shop):
    rows = xml2parquet.read_xml(XML.replace(b"2999.50", b"dear"), job=xml2parquet.schema(shop))
    reader = pa.RecordBatchReader.from_stream(rows)
    for _ in range(2):
        with pytest.raises(pa.ArrowException, match=r"<bytes>, line 3001.*dear"):
            reader.read_all()


def test_exceptions_carry_their_place(tmp_path):
    path = tmp_path / "bad.xml"
    path.write_text("<a>\n<b/>\n  <b></c>\n</a>")
    with pytest.raises(xml2parquet.DataError) as caught:
        xml2parquet.convert(path, tmp_path / "out.parquet")
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.file, error.line, error.column, error.offset) == (str(path), 3, 6, 14)
        assert error.cause in str(error)
    assert os.listdir(tmp_path) == ["bad.xml"]


@pytest.mark.parametrize(
    ("source", "options", "kind", "message"),
    [
        (XML, {"recrod": "item"}, TypeError, "did you mean 'record'"),
        (XML, {"on_error": "ignore"}, xml2parquet.UsageError, "on_error: .*`fail` or `skip`"),
        (XML, {"threads": "two"}, xml2parquet.UsageError, "threads: "),
        (XML, {"record": "item["}, xml2parquet.UsageError, r"item\["),
        ("no-such-file.xml", {}, xml2parquet.StorageError, "no such file"),
        ("<a/>", {}, TypeError, "as bytes"),
        (io.StringIO("<a/>"), {}, TypeError, "binary mode"),
        (7, {}, TypeError, "not int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_misuse_is_explained(source, options, kind, message):
    with pytest.raises(kind, match=message):
        xml2parquet.read_xml(source, **options)


def test_a_file_objects_exception_comes_through_even_when_errors_are_skipped(tmp_path):
    class Failing(io.BytesIO):
        def read(self, size):
            return super().read(min(size, 50_000)) if self.tell() < 100_000 else 1 / 0

    with pytest.raises(ZeroDivisionError):
        xml2parquet.convert(Failing(XML), tmp_path / "out.parquet", on_error="skip")
    assert os.listdir(tmp_path) == []


def test_a_storage_error_in_a_stream_is_an_os_error(tmp_path):
    path = tmp_path / "gone.xml"
    path.write_bytes(XML)
    rows = xml2parquet.read_xml(path, record="item")
    pa.table(rows)
    path.unlink()
    with pytest.raises(OSError, match=r"gone\.xml"):
        pa.table(rows)


def test_the_typed_keywords_are_the_options():
    assert set(xml2parquet.Options.__annotations__) == set(_options.KEYS)


def test_progress_is_reported_and_can_stop_a_run(shop):
    seen = []
    xml2parquet.check(shop, record="item", progress=seen.append)
    assert seen[-1] == (len(XML), len(XML), ROWS)
    with pytest.raises(ZeroDivisionError):
        xml2parquet.read_xml(shop, progress=lambda _: 1 / 0)


def test_other_threads_run_during_a_call():
    """The call cannot end before this thread has fed it, nor can it be fed while the call holds the GIL."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe, ThreadPoolExecutor() as pool:
        report = pool.submit(xml2parquet.check, pipe, record="item")
        with open(writing, "wb") as feed:
            feed.write(XML)
        assert report.result().rows == ROWS


ENDLESS = f"""
import contextlib, itertools, sys, xml2parquet
class Endless:
    parts = itertools.chain([b"<shop>"], itertools.repeat({ITEM.format(1).encode()!r} * 1000))
    reads = 0
    def read(self, size):
        self.reads += 1
        if self.reads == 60:
            print("reading", flush=True)
        return next(self.parts)
job = xml2parquet.schema(sys.argv[1])
try:
    # Polars raises an exception of its own, and Ctrl-C must outlive it.
    with contextlib.suppress(Exception):
        CALL
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize(
    "call",
    [
        "xml2parquet.convert(Endless(), 'out.parquet')",
        "xml2parquet.read_xml(Endless())",
        # pyarrow would import pandas on the way, and an import can swallow Ctrl-C.
        "import pandas, pyarrow; pyarrow.table(xml2parquet.read_xml(Endless(), job=job))",
        "import polars; polars.DataFrame(xml2parquet.read_xml(Endless(), job=job))",
    ],
)
@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_an_endless_input(call, shop):
    arguments = [sys.executable, "-c", ENDLESS.replace("CALL", call), shop]

    def obey_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        arguments, cwd=shop.parent, stdout=subprocess.PIPE, preexec_fn=obey_ctrl_c
    ) as child:
        deadline = threading.Timer(120, child.kill)
        deadline.start()
        assert child.stdout.readline() == b"reading\n"
        child.send_signal(signal.SIGINT)
        assert (child.stdout.read(), child.wait()) == (b"interrupted\n", 0)
        deadline.cancel()
    assert os.listdir(shop.parent) == ["shop.xml"]


def test_the_package_is_the_command_too_and_needs_no_pyarrow(shop, command_table):
    without_pyarrow = (
        "import sys, runpy; sys.modules['pyarrow'] = None; runpy.run_module('xml2parquet', None, '__main__')"
    )
    command = [sys.executable, "-c", without_pyarrow, "convert", shop.name]
    assert subprocess.run(command, cwd=shop.parent).returncode == 0
    assert pq.read_table(shop.with_suffix(".parquet")) == command_table(shop)
    assert subprocess.run([*command, "--no-such-flag"], cwd=shop.parent).returncode == 2


def test_python_exits_cleanly_while_an_input_is_being_read(shop):
    program = f"""
import sys, threading, time, xml2parquet
class Slow:
    first, stalled = b"<shop>" + {ITEM.format(1).encode()!r} * 1000, threading.Event()
    def read(self, size):
        if not self.first:
            self.stalled.set()
            time.sleep(0.2)
        part, self.first = self.first or b" ", None
        return part
class Lingers:
    def __del__(self, sleep=time.sleep):
        sleep(0.5)
sys.lingers, rows = Lingers(), xml2parquet.read_xml(Slow(), job=xml2parquet.schema(sys.argv[1]))
Slow.stalled.wait(60)
"""
    assert subprocess.run([sys.executable, "-c", program, shop], check=False).returncode == 0
