#!/usr/bin/env python3
"""Write a large, seeded XML file in the shape of a real dump, or in an awkward one."""

import argparse
import itertools
import random
import string
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# A block of records is drawn once and written many times. Each copy gets new ids and another
# alphabet, so that no column repeats more than a real one. Markup is in capitals, which stay.
ID = "\0"
BLOCK_BYTES = 4_000_000


class Draw(random.Random):
    """Words with a natural spread of frequencies, and other values."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        letters = "eeeetttaaooiinnsshhrrdlcumwfgypbvk"
        self.lexicon = ["".join(self.choices(letters, k=self.randint(2, 9))) for _ in range(20_000)]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, 20_001)))

    def words(self, most: int) -> str:
        count = self.randint(1, most)
        return " ".join(self.choices(self.lexicon, cum_weights=self.weights, k=count))

    def kind(self, count: int = 12) -> str:
        return self.lexicon[self.randrange(count)].upper()

    def instant(self) -> str:
        day = f"20{self.randint(10, 26)}-{self.randint(1, 12):02}-{self.randint(1, 28):02}"
        return f"{day}T{self.randrange(24):02}:{self.randrange(60):02}:{self.randrange(60):02}Z"

    def hanzi(self, most: int) -> str:
        codes = (0x4E00 + int(self.paretovariate(0.4)) % 3000 for _ in range(self.randint(1, most)))
        return "".join(map(chr, codes))

    def some(self, most: int, make: Callable[[], str]) -> str:
        return "".join(make() for _ in range(self.randint(0, most)))


def flat(d: Draw) -> str:
    note = f' NOTE="{d.words(6)}"' if d.random() < 0.1 else ""
    price = f"{d.randrange(500)}.{d.randrange(100):02}"
    return f'<ROW ID="{ID}" KIND="{d.kind()}" PRICE="{price}" AT="{d.instant()}"{note}/>\n'


def votes(d: Draw) -> str:
    kind, day = min(int(d.paretovariate(1)), 16), d.instant()[:10]
    return f'  <ROW ID="{ID}" POST="{d.randrange(99_999)}" TYPE="{kind}" CREATED_ON="{day}T00:00:00.000" />\n'


VOTE_TYPES = "".join(f'<TYPE ID="{n}">TYPE {n}</TYPE>' for n in range(1, 17))


def text(d: Draw) -> str:
    body = d.some(12, lambda: f"&#60;P&#62;{d.words(120)}&#60;/P&#62;\n")
    return f"<ROW><ID>{ID}</ID><TITLE>{d.words(8)}</TITLE><BODY>{body}</BODY></ROW>\n"


def nested(d: Draw) -> str:
    def part() -> str:
        size = f'<SIZE UNIT="{d.kind(3)}">{d.randrange(900)}</SIZE>'
        return f"\n    <PART><NAME>{d.words(3)}</NAME>{size}</PART>"

    tags = d.some(5, lambda: f"<TAG>{d.kind(80)}</TAG>")
    return (
        f'<ROW ID="{ID}" KIND="{d.kind()}">\n  <TITLE>{d.words(9)}</TITLE><AT>{d.instant()}</AT>\n'
        f"  <STOCK><COUNT>{d.randrange(50)}</COUNT></STOCK>\n"
        f"  <PARTS>{d.some(8, part)}\n  </PARTS>\n  <TAGS>{tags}</TAGS>\n</ROW>\n"
    )


def sparse(d: Draw) -> str:
    fields = sorted(d.sample(range(5000), 40))
    values = (f"<F{n}>{d.randrange(9999) if n % 2 else d.words(2)}</F{n}>" for n in fields)
    return f"<ROW>{''.join(values)}</ROW>\n"


def deep(d: Draw) -> str:
    inner = d.words(3)
    for level in range(15, 0, -1):
        inner = f'<L{level} N="{d.randrange(99)}">{inner}</L{level}>'
    return f'<ROW ID="{ID}">{inner}</ROW>\n'


def cdata(d: Draw, inside: str = "<B>") -> str:
    body = d.some(6, lambda: f"{d.words(40)} {inside} & ")
    return f"<ROW><ID>{ID}</ID><BODY><![CDATA[{body}]]></BODY><K><![CDATA[{d.kind()}]]></K></ROW>\n"


def cjk(d: Draw) -> str:
    return f'<ROW ID="{ID}"><標題>{d.hanzi(12)}</標題><本文>{d.hanzi(400)}</本文></ROW>\n'


def namespaces(d: Draw) -> str:
    def field(n: int) -> str:
        return f'<P{n}:V{n} \1:P{n}="URN:{n}" P{n}:K="{d.kind()}">{d.words(3)}</P{n}:V{n}>'

    return f'<ROW \1="URN:R" \1:Q="URN:Q"><Q:ID>{ID}</Q:ID>{"".join(map(field, range(6)))}</ROW>\n'


def flawed(d: Draw) -> str:
    return nested(d).replace("</AT>", "</TA>") if d.random() < 0.01 else nested(d)


def report(d: Draw) -> str:
    values = (ID, d.words(3), d.kind(), f"{d.randrange(9999)}.{d.randrange(100):02}", d.words(6))
    fields = (
        f'<\2 \3="F{n}" \2\3="{{T.F{n}}}"><\4\5>{value}</\4\5><\5>{value}</\5></\2>\n'
        for n, value in enumerate(values)
    )
    return f'<\6 \7="1">\n<\x0e \x0e\x0f="0">\n{"".join(fields)}</\x0e>\n</\6>\n'


# Markup that cannot be in capitals is written as these until the alphabet has been changed.
MIXED_CASE = {
    "\1": "xmlns", "\2": "Field", "\3": "Name", "\4": "Formatted", "\5": "Value",
    "\6": "Details", "\7": "Level", "\x0e": "Section", "\x0f": "Number",
}  # fmt: skip


@dataclass
class Shape:
    make: Callable[[Draw], str]
    record: str = "ROW"
    options: tuple[str, ...] = ()
    head: str = "<ROWS>\n"
    tail: str = "</ROWS>\n"


SHAPES = {
    "flat": Shape(flat),
    "votes": Shape(votes, head=f"<ROWS><TYPES>{VOTE_TYPES}</TYPES>\n"),
    "text": Shape(text),
    "nested": Shape(nested),
    "one-line": Shape(lambda d: nested(d).replace("\n", "")),
    "sparse": Shape(sparse),
    "deep": Shape(deep),
    "cdata": Shape(cdata),
    "tags-in-cdata": Shape(lambda d: cdata(d, "</ROW><ROW>")),
    "cjk": Shape(cjk),
    "namespaces": Shape(namespaces),
    "huge-record": Shape(nested, "ALL", head="<ROWS><ALL>\n", tail="</ALL></ROWS>\n"),
    "huge-header": Shape(
        nested, "LAST", head="<ROWS><HEAD>\n", tail='</HEAD><LAST N="1"/><LAST N="2"/></ROWS>\n'
    ),
    "flawed": Shape(flawed, options=("--on-error", "skip")),
    "crystal": Shape(report, "Details", head="<CrystalReport>\n", tail="</CrystalReport>\n"),
}


def generate(shape: Shape, size: int, out: Path, seed: int = 1) -> None:
    draw, records, drawn = Draw(seed), [], 0
    while drawn < min(size, BLOCK_BYTES):
        records.append(shape.make(draw))
        drawn += len(records[-1].encode())
    block, ids = "".join(records).encode(), itertools.count(1)
    with out.open("wb") as sink:
        sink.write(f'<?xml version="1.0" encoding="UTF-8"?>\n{shape.head}'.encode())
        for _ in range(max(1, round(size / drawn))):
            alphabet = "".join(draw.sample(string.ascii_lowercase, 26))
            copy = block.translate(bytes.maketrans(string.ascii_lowercase.encode(), alphabet.encode()))
            for mark, markup in MIXED_CASE.items():
                copy = copy.replace(mark.encode(), markup.encode())
            first, *others = copy.split(ID.encode())
            sink.write(first + b"".join(b"%d%s" % (next(ids), other) for other in others))
        sink.write(shape.tail.encode())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=SHAPES)
    parser.add_argument("megabytes", type=float)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    generate(SHAPES[given.shape], int(given.megabytes * 1e6), given.out, given.seed)
