"""Random XPaths on random documents give what libxml2 gives, however the input is cut."""

import gzip
import math
import os
import random
import subprocess

import pyarrow.parquet as pq
import pytest
from lxml import etree

BINARY = os.environ.get("XML2PARQUET", "xml2parquet")
SEEDS = range(*map(int, os.environ.get("XPATH_SEEDS", "0,150").split(",")))
NAMES = ["a", "b", "c"]
WORDS = ["1", "2", "3", "2.5", "-1", "x", "é y", " 2 ", "a&amp;b"]
AXES = ["", "", "", "", "descendant::", "descendant-or-self::", "self::", "parent::"]
AXES += ["ancestor::", "ancestor-or-self::", "following-sibling::", "preceding-sibling::"]
AXES += ["following::", "preceding::"]
SIFTED = ["r[@k]/a", "/d/r[@k>1]/*", "/d/r[not(@m)]/a[@k]/b", "//a[@m]/b", "/d/*/b[@k]/*", "/d[@k]/r/a"]


class Generator(random.Random):
    """Every element has a unique attribute `u`, by which selections are compared."""

    elements = 0
    variables = ()

    def element(self, depth, name):
        self.elements += 1
        tag = f'{name} u="n{self.elements}"'
        for key in ("k", "m"):
            if self.random() < 0.5:
                tag += f' {key}="{self.choice(WORDS)}"'
        if self.random() < 0.1:
            tag += f' xml:lang="{self.choice(["en", "EN-gb", "de"])}"'
        count = self.randint(3, 7) if depth == 0 else self.randint(0, 5 - depth)
        content = "".join(self.node(depth + 1) for _ in range(count))
        return f"<{tag}>{content}</{name}>" if content else f"<{tag}/>"

    def node(self, depth):
        if depth < 5 and self.random() < 0.65:
            return self.element(depth, self.choice(NAMES))
        asides = ["<!--<a>-->", "<?p q?>", "<![CDATA[<b>]]>", "\n", "&word;"]
        return self.choice(WORDS + asides)

    def step(self, depth, axes=AXES):
        step = self.choice(axes) + self.choice([*NAMES, "*"])
        while depth > 0 and self.random() < 0.35:
            step += f"[{self.predicate(depth - 1)}]"
        return step

    def predicate(self, depth):
        positions = ["1", "2", "last()", "last()-1", "position()<3", "position() mod 2=0"]
        lookups = [f"{key}=${name}" for key in ("@k", ".") for name in self.variables]
        if self.random() < 0.55:
            return self.choice([*positions, "@k", "@k='1'", "not(@m)", *lookups, *lookups])
        return self.boolean(depth)

    def elements_at(self, depth):
        start = self.choice(["", "", "", "../", "../", "../../", "/d/", "//", ".//"])
        path = start + self.step(depth)
        while self.random() < 0.3:
            path += self.choice(["/", "/", "//"]) + self.step(depth)
        if depth > 0 and self.random() < 0.2:
            path = f"({path}|{self.elements_at(depth - 1)})"
            path += self.choice(["", "[1]", "[last()]", "/@k/.."])
        return path

    def nodes(self, depth):
        if self.random() < 0.25:
            return self.choice([".", "..", "@k", "../@m", "text()", "ancestor::*/@k"])
        ends = ["/@k", "/@*", "/text()", "/node()[2]", "/comment()", "//text()[1]", "/.."]
        ends += ["/processing-instruction('p')", "/following-sibling::node()[1]"]
        return self.elements_at(depth) + self.choice(ends + [""] * 6)

    def fill(self, depth, *templates):
        """One of the templates, with an expression of its type for each of N, S, B and #."""
        makers = {"N": self.nodes, "S": self.string, "B": self.boolean, "#": self.number}
        template = self.choice(templates if depth > 0 else templates[:2])
        return "".join(makers[c](depth - 1) if c in makers else c for c in template)

    def string(self, depth):
        simple = ["string(N)", "'2'", "name(N)", "concat(S,'-',B)", "normalize-space(N)"]
        cuts = ["substring(S,#)", "substring(N,#,#)", "substring-before(S,S)"]
        return self.fill(depth, *simple, *cuts, "substring-after(N,S)", "translate(N,'é1x','e0')")

    def number(self, depth):
        simple = ["count(N)", "2", "sum(N)", "number(N)", "string-length(S)", "-(#)"]
        operators = [f"(# {sign} #)" for sign in ("+", "-", "*", "div", "mod")]
        return self.fill(depth, *simple, *operators, "round(#)", "floor(#)", "ceiling(#)")

    def boolean(self, depth):
        sign = self.choice(["=", "=", "!=", "<", ">="])
        pairs = [f"(({a}) {sign} ({b}))" for a, b in ("N#", "NS", "NN", "#N", "NB", "S#", "BS")]
        others = ["not(B)", "(B and B)", "(B or B)", "contains(N,S)", "starts-with(S,S)"]
        return self.fill(depth, "boolean(N)", *pairs, *others, "lang('en')")

    def record(self):
        path = self.choice(["/d/", "/d/", "/*/", "//"]) + self.step(2, [""])
        while self.random() < 0.4:
            axes = AXES[:7] + AXES[10:] if self.random() < 0.3 else [""]
            path += self.choice(["/", "/", "//"]) + self.step(1, axes)
        if self.random() < 0.2:
            path = self.choice(["{}|{}", "({}|{})[position()>1]"]).format(path, self.record())
        return path


def location(node):
    if isinstance(node, str):
        return f"{location(node.getparent())}/@{node.attrname}"
    above = "" if node.getparent() is None else location(node.getparent())
    return f"{above}/{node.tag}[{len(list(node.itersiblings(node.tag, preceding=True))) + 1}]"


def convert(folder, generator, xml, arguments):
    """The rows at three chunk sizes, which lead to different plans."""
    (folder / "in.xml").write_text(xml, encoding="utf-8")
    for size in (1 << 20, generator.randint(8, 80), 1):
        source = generator.choice(["in.xml", "-"])
        command = [BINARY, "convert", source, "-o", "out.parquet", "--overwrite", "--with", "xpath"]
        command += ["--allow-empty", "--chunk-size", str(size), *arguments]
        piped = gzip.compress(xml.encode())
        done = subprocess.run(command, cwd=folder, input=piped, capture_output=True, check=False)
        assert done.returncode == 0, (command, done.stderr)
        yield pq.read_table(folder / "out.parquet").to_pylist(), command


def document(generator):
    xml = f"<!DOCTYPE d [<!ENTITY word \"w<c u='e'>2</c>\">]>{generator.element(0, 'd')}"
    # Without its DOCTYPE, since libxml2 counts the entity's content among the preceding nodes.
    return xml, etree.fromstring(etree.tostring(etree.fromstring(xml)))


def as_list(value):
    return value if isinstance(value, list) else [] if value is None else [value]


@pytest.mark.parametrize("seed", SEEDS)
def test_records_and_columns(seed, tmp_path):
    generator = Generator(seed)
    xml, root = document(generator)
    record = next(path for path in iter(generator.record, None) if root.xpath(path))
    columns = {"v": "string(@k)"}
    generator.variables = ["v"]
    for index in range(generator.randint(1, 3)):
        makers = [generator.string, generator.number, generator.boolean]
        makers += [lambda depth: f"({generator.elements_at(depth)})/@u"] * 3
        columns[f"x{index}"] = generator.choice(makers)(2)
    arguments = ["-r", record, *(f"--column={name}={path}" for name, path in columns.items())]
    for rows, command in convert(tmp_path, generator, xml, arguments):
        records = root.xpath(record)
        assert [row["_xpath"] for row in rows] == [location(node) for node in records], command
        for row, node in zip(rows, records, strict=True):
            for name, path in columns.items():
                found, expected = row[name], node.xpath(path, v=row["v"])
                if isinstance(expected, list):
                    found = as_list(found)
                elif isinstance(expected, float) and math.isnan(expected):
                    expected = None
                assert found == expected, (command, row["_xpath"], path)


@pytest.mark.parametrize("seed", SEEDS)
def test_whole_records(seed, tmp_path):
    generator = Generator(-seed - 1)
    xml, root = document(generator)
    paths = (generator.record() + generator.choice(["", "", "/@u"]) for _ in iter(int, 1))
    record = next(path for path in paths if root.xpath(path))
    expected = [
        (location(node), node if isinstance(node, str) else node.get("u")) for node in root.xpath(record)
    ]
    for rows, command in convert(tmp_path, generator, xml, ["-r", record]):
        assert [(row["_xpath"], row["u"]) for row in rows] == expected, command


class Local(Generator):
    """Expressions that stay near their record, and so are evaluated from columns as a rule."""

    def element(self, depth, name):
        name = self.choice([name] * 12 + [f"p:{name}", f"q:{name}"]) if self.marked and depth else name
        xml = super().element(depth, name)
        declared = ' xmlns:p="p" xmlns:q="q"' if depth == 0 else ""
        if self.marked and depth and self.random() < 0.1:
            declared = self.choice([' xmlns="p"', ' xmlns:q="p"', ' p:k="2"'])
        return xml.replace(" u=", f"{declared} u=", 1)

    def node(self, depth):
        return super().node(depth) if self.marked or self.random() < 0.6 else self.choice(WORDS)

    def step(self, depth, axes=None):
        near = [""] * 12 + ["descendant::", "self::", "following-sibling::", "preceding-sibling::"]
        near += ["ancestor::", "ancestor-or-self::"]
        step = super().step(depth, axes or near)
        return self.choice(["", "", "p:", "q:"]) + step if self.marked and "::" not in step else step

    def elements_at(self, depth):
        starts = ("../../", "/")
        paths = iter(lambda: super(Local, self).elements_at(depth), None)
        return next(path for path in paths if not path.lstrip("(").startswith(starts))

    def nodes(self, depth):
        if self.random() < 0.3:
            return self.choice([".", "@k", "@p:k", "@*", ".//@*", "text()", "../@m", "/d/@k", "/d/a/b"])
        return self.elements_at(depth) + self.choice(["", "", "/@k", "//@m", "/@*", "/text()", "/.."])


@pytest.mark.parametrize("seed", SEEDS)
def test_columns_give_what_trees_give(seed, tmp_path):
    generator = Local(seed)
    generator.marked = seed % 3 == 0
    children = "".join(generator.element(1, generator.choice(["a", "r", "r"])) for _ in range(12))
    xml = generator.element(0, "d").replace(">", f">{children}", 1)
    (tmp_path / "in.xml").write_text(f'<!DOCTYPE d [<!ENTITY word "w<c>2</c>">]>{xml}', encoding="utf-8")
    record = generator.choice(["r", "/d/r", "//a", "b", "a/b", "/d/r/*", "/d/r/b", "a/*", *SIFTED])
    record = generator.choice(
        [record] * 5 + ["/d//*", "/d/r//b", "//*[@k]", "//p:a", "*[@k]", "*[b]", "//*[a/@m]"]
    )
    record += generator.choice(["", "", f"[{generator.boolean(1)}]", f"[{generator.predicate(0)}]"])
    record += generator.choice(["", "", "", f"/{generator.step(1, [''])}", "//c", "/@k", "/text()", "/@p:k"])
    record += generator.choice(["", "", "", "", f"|c[{generator.boolean(1)}]", "|/d/a", "|/d/r/c[@k]"])
    flag = generator.choice(["--column", "--add"])
    makers = [generator.string, generator.number, generator.boolean, generator.nodes, generator.nodes]
    arguments = ["-r", record, "-n", "p=p", "--allow-empty", "--overwrite", "-o", "out.parquet"]
    for index in range(1 + seed % 2):
        generator.variables = ["x0"] * index + ["k"] * (flag == "--add")
        arguments += [f"{flag}=x{index}={generator.choice(makers)(1 + (seed % 6 == 1))}"]
    arguments += [f"{flag}=y={generator.choice(['count($x0)', '$x0', '$x0=@k'])}"] * (seed % 5 == 0)
    arguments += ["--with", "xpath,offset"] * (seed % 7 < 2) + ["--on-error", "skip"] * (seed % 11 == 0)
    if flag == "--add" and seed % 4 == 0:
        key, value = generator.choice(makers)(0), generator.choice(["position()", "last()", "text()", "a[1]"])
        arguments += [generator.choice(["--map", "--pivot"]), f"{generator.choice(NAMES)}={key},{value}"]

    def outcome(*more):
        command = [BINARY, "convert", "in.xml", *arguments, *more]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        if b"is a single value" in done.stderr:
            return None
        assert done.returncode == 0, (command, done.stderr)
        table = pq.read_table(tmp_path / "out.parquet")
        table = table.select([name for name in table.column_names if name != "z"])
        return table.schema, table.to_pylist()

    # With lang(), every expression is evaluated on a tree.
    expected = outcome(f"{flag}=z=lang('en')")
    for size in (1 << 20, generator.randint(8, 300)):
        assert outcome("--chunk-size", str(size)) == expected, (size, arguments)


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_attributes_decide_alike_however_the_input_is_cut(seed, tmp_path):
    generator = Generator(seed)
    xml = "".join(generator.element(1, generator.choice(["a", "r", "r"])) for _ in range(30))
    xml = generator.element(0, "d").replace(">", f">{xml}", 1).replace("&word;", "w")
    record = generator.choice([path for path in SIFTED if path.startswith("/")] + ["//*[@k]", "//a[@k]"])
    record += generator.choice(["", "", "[@m]", "[1]"])
    (tmp_path / "in.xml").write_text(xml, encoding="utf-8")
    notes = set()
    for size in (1 << 20, generator.randint(8, 300), 1):
        command = [BINARY, "convert", "in.xml", "-r", record, "-o", "out.parquet", "--overwrite"]
        command += ["--allow-empty", "--chunk-size", str(size)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
        found = [row["u"] for row in pq.read_table(tmp_path / "out.parquet").to_pylist()]
        assert found == [node.get("u") for node in etree.fromstring(xml).xpath(record)], command
        notes.add(tuple(line for line in done.stderr.splitlines() if "left out" in line))
    assert len(notes) == 1, record


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_siblings_share_a_look_up_only_if_their_keys_agree(seed, tmp_path):
    generator = Generator(seed)
    xml = "".join(generator.element(generator.randint(2, 4), generator.choice("abrrr")) for _ in range(40))
    xml = f"<d><g>{xml}</g>{xml}</d>".replace("&word;", "w")
    keys = ["@k", "@k|@m", "b", "string(@m)", "@k * 1", "boolean(a)", "*/@k", "../@k"]
    uses = ["/d/a[@k=$v]/@u", "../b[@m=$v or @k=$v][1]/@u", "count(//c[.=$v])", "@m = /d/b/@k"]
    uses += ["concat(count(../a[@k>$v]), @m)", "../a[@k=$v]/@u | @u", "string(../*[string($v)]/@u)"]
    columns = {"v": generator.choice(keys), "x": generator.choice(uses), "y": "count(../a[@u=$x])"}
    record = generator.choice(["/d/r", "/d/g/r", "/d/r|/d/g/r"])
    arguments = ["-r", record, *(f"--column={name}={path}" for name, path in columns.items())]
    for rows, command in convert(tmp_path, generator, xml, arguments):
        for row, node in zip(rows, etree.fromstring(xml).xpath(record), strict=True):
            key = node.xpath(columns["v"])
            # lxml takes no attributes as a variable, so they are selected anew from the row's element.
            nodes = "|".join(f"$own/{part}" for part in columns["v"].split("|"))
            path = columns["x"].replace("$v", f"({nodes})") if isinstance(key, list) else columns["x"]
            expected = node.xpath(path, own=node, v="" if isinstance(key, list) else key)
            assert (as_list(row["x"]) if isinstance(expected, list) else row["x"]) == expected, command


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_tables_have_the_rows_that_trees_give(seed, tmp_path):
    generator = Local(seed)
    generator.marked = False
    children = "".join(generator.element(1, generator.choice(["a", "r", "r"])) for _ in range(20))
    (tmp_path / "in.xml").write_text(f"<d>{children}</d>".replace("&word;", "w"), encoding="utf-8")
    records = ["r", "r[a]", "/d/r[@k]", "/d/r/b", "//c", "b[@m]", "a/b[c]", "/d/*/a[1]", "r[b]/a", "//@m"]
    arguments = [f"--table={name}={generator.choice(records)}" for name in "st"]
    arguments += generator.choice([[], ["--add=x=../b/@u"], ["--add=x=count(*)"], ["--with=xpath"]])
    arguments += [f"--limit={generator.randint(1, 40)}"] * (seed % 3 == 0)

    def outcome(folder, *more):
        command = [BINARY, "convert", "in.xml", "-o", folder, "--allow-empty", "--with=offset"]
        subprocess.run([*command, *arguments, *more], cwd=tmp_path, capture_output=True, check=True)
        parts = sorted((tmp_path / folder).glob("*/*.parquet"))
        rows = [(part.parent.name, row) for part in parts for row in pq.read_table(part).to_pylist()]
        return [(table, {name: row[name] for name in row if name != "z"}) for table, row in rows]

    expected = outcome("trees", "--add=z=lang('en')")
    for size in (1 << 20, generator.randint(8, 300)):
        assert outcome(str(size), f"--chunk-size={size}") == expected, (size, arguments)


@pytest.mark.parametrize("record", ["a/b[2]", "a/b[position()=2]"])
@pytest.mark.parametrize("bad", ['<b u="x"/>', '<b u="x"></b>', "<b u=1/>", "<b u=1></b>", "<b>&bad;</b>"])
def test_a_skipped_record_keeps_its_position(record, bad, tmp_path):
    xml = f'<r><a><b u="1"/>{bad}<b u="3"/></a><a>{bad}<b u="5"/><b u="6"/></a></r>'
    arguments = ["-r", record, "--type", "u=int32", "--on-error", "skip"]
    for rows, command in convert(tmp_path, Generator(0), xml, arguments):
        assert [(row["u"], row["_xpath"]) for row in rows] == [(5, "/r[1]/a[2]/b[2]")], command


def test_a_record_over_the_limit_is_skipped_however_it_is_cut(tmp_path):
    xml = f'<r><b u="1"/><b u="2">{"<c/>" * 500}</b><b u="3"/></r>'
    arguments = ["-r", "b", "--max-record-size", "60", "--on-error", "skip"]
    for rows, command in convert(tmp_path, Generator(0), xml, arguments):
        assert [row["u"] for row in rows] == [1, 3], command


def test_a_long_variable_is_not_copied_for_each_node(tmp_path):
    (tmp_path / "in.xml").write_text(f"<r><a>{'<b>0123456789</b>' * 20_000}</a></r>")
    command = [BINARY, "convert", "in.xml", "-r", "a", "-c", "v=string(.)", "-c", "n=count(b[.!=$v])"]
    limited = ["sh", "-c", 'ulimit -d 2000000; exec "$@"', "sh", *command, "--threads=2"]
    subprocess.run(limited, cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "in.parquet")["n"].to_pylist() == [20_000]
