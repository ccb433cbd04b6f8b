#!/usr/bin/env python3
"""Time the command as a whole process, and print Markdown tables. Start it through scripts/bench.sh.

peer        beside xml2arrow, on generated shapes or on the FILE=RECORD given
interfaces  every option and shape through the command, the Rust API and Python, at each of --sizes
costly      the options that cost the most, each beside the plain conversion
formats     each packing, beside its best decoder alone
late        a schema that changes in the last record, beside a pinned one
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "corpora"))

from generate import SHAPES, Shape, generate  # noqa: E402

BINARY = os.environ.get("XML2PARQUET", str(ROOT / "target/release/xml2parquet"))
# The program of benches/convert.rs.
RUST_CALLER = os.environ.get("XML2PARQUET_CALLER", "")

# On the `nested` shape.
OPTIONS = [
    "--column @ID --column TITLE --column STOCK/COUNT", "--record ROW[@ID>9]", "--record ROW[STOCK/COUNT>0]",
    "--record ROW[not(contains(TITLE,'qq'))]",
    "--record ROW[position()<last()]", "--record PART", "--record PART --add ../../@ID",
    "--record PART --add ../../TITLE", "--add count(TAGS/TAG)", "--add substring(AT,1,4)",
    "--record ROW[PARTS/PART[1]/SIZE>1]", "--record PART[last()]", "--record SIZE[@UNIT]",
    "--record PART --add ancestor::ROW/TITLE", "--add x=PARTS/PART[SIZE>9]/NAME", "--add .//NAME",
    "--record ROW --add /ROWS/HEAD --add TITLE", "--table a=PART --table b=TAG", "--record //ROW",
    "--record ROW[@ID>9]/PARTS/PART", "--record //@UNIT", "--record //*[@UNIT]", "--add count(.//@*)",
    "--record PART --add ../../TITLE --on-error skip", "--table a=ROW[STOCK/COUNT>0] --table b=TAG",
    "--with file --with row --with line", "--with xpath", "--record PART --with xpath",
    "--flatten", "--flatten-lists", "--explode PARTS/PART", "--first *", "--raw PARTS",
    "--map PARTS/PART=NAME,SIZE", "--pivot PARTS/PART=SIZE/@UNIT,NAME", "--attributes map", "--snake-case",
    "--all-text", "--type ID=int32", "--type AT=timestamp(%Y-%m-%dT%H:%M:%SZ)", "--trim both --null NA",
    "--fill-down TITLE", "--strict", "--on-error skip", "--plain-encodings", "--normalize",
    "--partition-by KIND", "--max-file-size 20MB", "--append",
]  # fmt: skip
# By shape.
COSTLY = {
    "votes": [
        "--record ROW[@ID>9]", "--record ROW[contains(@CREATED_ON,'2')]", "--record ROW[position()<last()]",
        "--record //ROW", "--add substring(@CREATED_ON,1,4)", "--add count(@*)",
        "--add t=/ROWS/TYPES/TYPE[@ID=$TYPE]", "--with xpath", "--attributes map",
    ],
    "flawed": ["--record PART --add ../../TITLE"],
    "nested": [
        "--table a=ROW --table b=PART", "--map PARTS/PART=normalize-space(NAME),SIZE",
        "--record *[STOCK/COUNT>0]", "--add count(.//text())", "--record //@*", "--record //*[not(*)]",
        *(f"--add p=(@ID)mod({count}) --partition-by p" for count in (100, 1000, 10_000)),
    ],
}  # fmt: skip
# One record must stay under its limit.
LARGEST_RECORD = 500_000_000
FOLDER_OPTIONS = ("--normalize", "--partition-by", "--max-file-size", "--append", "--table")

# How to pack, and how to unpack as fast as can be.
FORMATS = {
    "gz": ("pigz -c", "pigz -dc"),
    "bz2": ("lbzip2 -c", "lbzip2 -dc"),
    "zst": ("zstd -qc", "zstd -qdc"),
    "xz": ("xz -1 -T0 -c", "xz -T0 -dc"),
}


@dataclass(order=True)
class Timing:
    seconds: float
    megabytes_resident: float
    output_bytes: int


def keywords(flags: list[str]) -> dict[str, Any]:
    """Python's keywords for the command's long flags."""
    values: dict[str, list[str]] = {}
    for flag in flags:
        if flag.startswith("--"):
            given = values.setdefault("with_" if flag == "--with" else flag[2:].replace("-", "_"), [])
        else:
            given.append(flag)
    return {name: given[0] if len(given) == 1 else given or True for name, given in values.items()}


def flags_for(shape: Shape, more: str) -> list[str]:
    record = [] if more.startswith(("--record", "--table")) else ["--record", shape.record]
    return [*record, *shape.options, *more.split()]


@dataclass
class Bench:
    scratch: Path
    size: int
    sizes: list[int]
    runs: int

    @property
    def out(self) -> Path:
        return self.scratch / "out"

    def clear(self) -> None:
        shutil.rmtree(self.out, ignore_errors=True)
        self.out.mkdir()
        os.sync()

    def once(self, command: list[str | Path], piped: Path | None = None) -> Timing:
        self.clear()
        started = time.perf_counter()
        feed = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) if piped else None
        # `time` stands between, since a child's peak memory starts out as its parent's.
        usage = self.scratch / "usage"
        timed: list[str | Path] = ["/usr/bin/time", "-f", "%M", "-o", usage, *command]
        subprocess.run(timed, stdin=feed.stdout if feed else None, stdout=subprocess.DEVNULL, check=True)
        seconds = time.perf_counter() - started
        if feed:
            feed.communicate()
        written = sum(path.stat().st_size for path in self.out.rglob("*.parquet"))
        return Timing(seconds, int(usage.read_text()) * 1024 / 1e6, written)

    def best(self, command: list[str | Path], piped: Path | None = None) -> Timing:
        return min(self.once(command, piped) for _ in range(self.runs))

    def in_turns(self, *commands: list[str | Path]) -> list[list[Timing]]:
        """The timings of each. A shared machine's speed drifts, so they alternate."""
        rounds = [[self.once(command) for command in commands] for _ in range(self.runs)]
        return [list(own) for own in zip(*rounds, strict=True)]

    def output(self, options: Iterable[str | Path]) -> Path:
        return self.out / (
            "dataset" if any(option in FOLDER_OPTIONS for option in options) else "ours.parquet"
        )

    def convert(self, source: str | Path, *options: str | Path) -> list[str | Path]:
        return [BINARY, "convert", "-q", source, "-o", self.output(options), *options]

    def sample(self, shape: str, size: int | None = None) -> Path:
        generate(SHAPES[shape], size or self.size, self.scratch / "sample.xml")
        return self.scratch / "sample.xml"

    def peer(self, names: list[str]) -> Iterator[list[str]]:
        import peer
        import pyarrow.parquet as pq

        yield ["Input", "MB", "Ours, s", "MB/s", "xml2arrow, s", "Ratio", "Size ratio", "Peak MB"]
        ratios = []
        for name in names or SHAPES:
            if shape := SHAPES.get(name):
                root = "CrystalReport" if name == "crystal" else "ROWS"
                xml, record, options = self.sample(name), f"/{root}/{shape.record}", shape.options
            else:
                file, record = name.split("=", 1)
                xml, name, options = Path(file), Path(file).stem, ()
            ours, mapping = self.convert(xml, "-r", record, *options), xml.with_suffix(".map.json")
            us, megabytes = self.once(ours), xml.stat().st_size / 1e6
            if not mapping.exists():
                mapping = self.scratch / "mapping.json"
                schema = pq.read_schema(self.out / "ours.parquet")
                mapping.write_text(json.dumps(peer.mapping_for(schema, record)))
            theirs: list[str | Path] = [sys.executable, peer.__file__, xml, mapping, self.out / "theirs"]
            try:
                us, them = map(min, self.in_turns(ours, theirs))
                compared = [them.seconds, them.seconds / us.seconds, us.output_bytes / them.output_bytes]
                ratios.append(compared[1])
            except (subprocess.CalledProcessError, ZeroDivisionError):
                compared = []
            figures = [f"{figure:.2f}" for figure in compared] or ["fails", "", ""]
            speed = [f"{megabytes:.0f}", f"{us.seconds:.2f}", f"{megabytes / us.seconds:.0f}"]
            yield [name, *speed, *figures, f"{us.megabytes_resident:.0f}"]
        if ratios:
            yield ["Geometric mean", "", "", "", "", f"{statistics.geometric_mean(ratios):.2f}", "", ""]

    def in_rust(self, xml: Path, options: list[str]) -> float:
        self.clear()
        return float(subprocess.check_output([RUST_CALLER, xml, self.output(options), *options]))

    def in_python(self, xml: Path, options: list[str]) -> float:
        import xml2parquet

        self.clear()
        started = time.perf_counter()
        xml2parquet.convert(xml, self.output(options), progress=False, **keywords(options))
        return time.perf_counter() - started

    def interfaces(self, names: list[str]) -> Iterator[list[str]]:
        yield [
            "Input",
            "MB",
            "Options",
            "Command, ms",
            "Rust, ms",
            "Python, ms",
            "Over no options",
            "Peak MB",
        ]
        for size, name in itertools.product(self.sizes, names or SHAPES):
            shape, plain = SHAPES[name], None
            xml = self.sample(name, min(size, LARGEST_RECORD) if name == "huge-record" else size)
            # The first run after a file is made is slow, and would flatter every ratio.
            self.once(self.convert(xml, *flags_for(shape, "")))
            runs = range(self.runs if size <= LARGEST_RECORD else 1)
            for more in ["", *OPTIONS] if name == "nested" else [""]:
                options = flags_for(shape, more)
                command = min(self.once(self.convert(xml, *options)) for _ in runs)
                calls = [min(call(xml, options) for _ in runs) for call in (self.in_rust, self.in_python)]
                plain = plain or command.seconds
                yield [
                    name,
                    f"{xml.stat().st_size / 1e6:.2f}",
                    more and f"`{more}`",
                    *(f"{seconds * 1e3:.1f}" for seconds in (command.seconds, *calls)),
                    f"{command.seconds / plain:.2f}",
                    f"{command.megabytes_resident:.0f}",
                ]

    def costly(self, names: list[str]) -> Iterator[list[str]]:
        yield ["Input", "Options", "Plain, s", "With them, s", "Ratio", "Peak MB"]
        for name in names or COSTLY:
            shape, xml = SHAPES[name], self.sample(name)
            plain = self.convert(xml, *flags_for(shape, ""))
            self.once(plain)
            for more in COSTLY[name]:
                both = self.in_turns(plain, self.convert(xml, *flags_for(shape, more)))
                # The fastest run would favour the shorter command, which more often fits in a quiet spell.
                without, within = (statistics.mean(run.seconds for run in runs) for runs in both)
                figures = [f"{figure:.2f}" for figure in (without, within, within / without)]
                yield [name, f"`{more}`", *figures, f"{max(run.megabytes_resident for run in both[1]):.0f}"]

    def formats(self, names: list[str]) -> Iterator[list[str]]:
        xml = Path(names[0]) if names else self.sample("nested")
        plain = self.best(self.convert(xml)).seconds
        yield ["Format", "Ours, s", "Decoder alone, s", "Over decoder plus plain"]
        yield ["plain", f"{plain:.2f}", "", ""]
        packed = self.scratch / "packed"
        for ending, (pack, unpack) in FORMATS.items():
            with packed.open("wb") as sink:
                subprocess.run([*pack.split(), xml], stdout=sink, check=True)
            ours, alone = (
                self.best(self.convert(packed)).seconds,
                self.best([*unpack.split()], packed).seconds,
            )
            yield [ending, f"{ours:.2f}", f"{alone:.2f}", f"{ours / (alone + plain):.2f}"]
        for ending in ("zip", "7z"):
            packed = self.scratch / f"packed.{ending}"
            subprocess.run(["7z", "a", "-mx1", packed, xml], stdout=subprocess.DEVNULL, check=True)
            ours, alone = self.best(self.convert(packed)).seconds, self.best(["7z", "t", packed]).seconds
            yield [ending, f"{ours:.2f}", f"{alone:.2f}", f"{ours / (alone + plain):.2f}"]
        packed.write_text(xml.read_text().replace('"UTF-8"', '"UTF-16"', 1), encoding="utf-16")
        yield ["UTF-16", f"{self.best(self.convert(packed)).seconds:.2f}", "", ""]

    def late(self, _: list[str]) -> Iterator[list[str]]:
        xml, job, tail = self.sample("nested"), self.scratch / "job.toml", SHAPES["nested"].tail
        with xml.open("r+b") as file:
            file.seek(-len(tail), os.SEEK_END)
            file.write(
                f"<ROW><STOCK><COUNT>1</COUNT><COUNT>2</COUNT><NEW>x</NEW></STOCK></ROW>{tail}".encode()
            )
        job.write_bytes(subprocess.run([BINARY, "schema", "-q", xml], capture_output=True, check=True).stdout)
        yield ["Source", "Pinned, s", "Inferred, s", "Ratio"]
        for name, source, piped in (("file", str(xml), None), ("pipe", "-", xml)):
            pinned = self.best(self.convert(source, "--job", job), piped).seconds
            inferred = self.best(self.convert(source), piped).seconds
            yield [name, f"{pinned:.2f}", f"{inferred:.2f}", f"{inferred / pinned:.2f}"]


def main() -> None:
    suites = ["peer", "interfaces", "costly", "formats", "late"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suite", nargs="?", choices=suites, help="default: all")
    parser.add_argument("inputs", nargs="*", metavar="SHAPE|FILE=RECORD")
    parser.add_argument("--megabytes", type=float, default=300, help="of each generated file")
    parser.add_argument(
        "--sizes", type=float, nargs="+", default=[0.01, 100, 2000], help="for interfaces, in MB"
    )
    parser.add_argument("--runs", type=int, default=3, help="of each command")
    given = parser.parse_intermixed_args()
    for suite in [given.suite] if given.suite else suites:
        with tempfile.TemporaryDirectory() as scratch:
            size, *sizes = (int(megabytes * 1e6) for megabytes in (given.megabytes, *given.sizes))
            bench = Bench(Path(scratch), size, sizes, given.runs)
            for number, row in enumerate(getattr(bench, suite)(given.inputs)):
                print("|", " | ".join(row), "|", flush=True)
                if number == 0:
                    print("|---" + "|--:" * (len(row) - 1) + "|")
        print()


if __name__ == "__main__":
    main()
