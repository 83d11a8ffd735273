"""Which items a matrix, a pattern and a sheet give, and what their instances are called."""

import pytest


def task(clone, keys, run="true"):
    clone.tasks(f"[tasks.t]\nrun = {run!r}\n{keys}\n")


def test_a_matrix_keeps_order_and_spelling_and_leaves_out_what_is_excluded(clone, values):
    task(
        clone,
        'each.matrix = { python = [3.10, "3.9"], db = ["pg", "lite"], debug = true }\n'
        'each.exclude = [{ python = 3.10, db = "lite" }]',
    )
    found = values("t")
    assert list(found) == ["t/@3.10+pg+true", "t/@3.9+pg+true", "t/@3.9+lite+true"]
    assert found["t/@3.10+pg+true"] == {"python": "3.10", "db": "pg", "debug": "true"}


def test_a_matrix_multiplies_with_files_in_the_order_declared(clone, values):
    clone.write("in/a.txt", "")
    matrix, files = "each.matrix.k = [1, 2]\n", 'each.files = "in/${name}.txt"\n'
    task(clone, matrix + files)
    assert list(values("t")) == ["t/@1+a", "t/@2+a"]
    task(clone, files + matrix)
    assert list(values("t")) == ["t/@a+1", "t/@a+2"]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("in/${s}_R1.fq", [{"s": "p2"}, {"s": "p10"}]),
        ("in/${s}_R${mate}.{fq,fastq}", [{"s": "p2", "mate": "1"}, {"s": "p10", "mate": "1"}]),
        ("in/${d}/${d}.txt", [{"d": "x"}]),
        ("in/${d}/", [{"d": "x"}]),
        ("**/y.tx?", [{"file": "in/x/y.txt"}]),
    ],
)
def test_a_pattern_takes_its_names_from_the_matches(clone, values, pattern, expected):
    for name in ("p10_R1.fq", "p2_R1.fq", "._p2_R1.fq", "x/x.txt", "x/y.txt"):
        clone.write(f"in/{name}", "")
    task(clone, f'each.files = "{pattern}"')
    assert list(values("t").values()) == expected


def test_a_parameter_with_a_value_is_filled_into_the_pattern(clone, values):
    for name in ("a[1]/x.txt", "b/y.txt"):
        clone.write(name, "")
    task(clone, 'each.files = "$from/${n}.txt"\nparams.from = "b"')
    assert list(values("t")) == ["t/@y"]
    assert list(values("t", "from=a[1]")) == ["t/@x"]


def test_any_value_stays_text_and_gets_a_name_of_its_own(clone, run):
    names = ["a b", "a  b", "$(touch x)", "*", "-n", "样本", "Émile", "a+b", "it's"]
    for name in names:
        clone.write(f"in/{name}.txt", name)
    keys = 'each.files = "in/${n}.txt"\nsources = ["in/${n}.txt"]\noutputs = ["out/${n}.txt"]'
    task(clone, keys, run='cp "in/$n.txt" "out/$n.txt"')
    ids = run("t")
    assert len(ids) == len(names) and any(one.startswith("t/@Emile-") for one in ids)
    assert [(clone.root / f"out/{name}.txt").read_text() for name in names] == names
    (clone.root / "in/a b.txt").unlink()
    assert run("t").keys() < ids.keys()


CLEAN = "Sample ID,Dose\n007,1.50\nB,\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("s.csv", CLEAN),
        ("s.csv", "\ufeffSample ID;Dose;;\r\n007;1.50;;\r\n;;;\r\n\r\nB;;;\r\n"),
        ("s.csv", 'sep=;\n"Sample ID";"Dose"\r"007";"1.50"\rB'),
        ("s.csv", "\n,\n Sample ID , Dose \n 007 , 1.50 \nB,"),
        ("s.csv", '"","Sample ID","Dose"\n"1","007","1.50"\n"2","B",""\n'),
        ("s.tsv", "Sample ID\tDose\n007\t1.50\nB\t\n"),
        ("s.txt", "Sample ID\tDose\n007\t1.50\nB\n"),
        ("s.json", '\ufeff[{"Sample ID": "007", "Dose": 1.50}, {"Sample ID": "B", "Dose": null}]'),
    ],
)
def test_a_sheet_as_it_is_really_saved_gives_the_same_rows(clone, values, name, content):
    clone.write(name, content)
    task(clone, f'each.rows = "{name}"')
    assert values("t") == {
        "t/@007": {"sample_id": "007", "dose": "1.50"},
        "t/@B": {"sample_id": "B", "dose": ""},
    }


def test_a_key_names_columns_and_a_declared_parameter_checks_its_cells(clone, values):
    clone.write("s.csv", "Lane,Sample,n\n1,a,03\n2,a,\n")
    task(clone, 'each.rows = "s.csv"\neach.key = ["Sample", "lane"]\nparams.n = 5')
    assert {name: one["n"] for name, one in values("t").items()} == {"t/@a+1": "3", "t/@a+2": "5"}
    clone.write("s.csv", "Lane,Sample,n\n1,a,many\n")
    clone.refused("t", code="invalid-param", says=["core/t/@a+1", "'many' is no int"])


@pytest.mark.parametrize(
    ("content", "line", "says"),
    [
        ("id,x\na,1\nb,2\na,3\n", 4, "repeats the key of line 2"),
        ("id,x\ns1,1\nS1,2\n", 3, "differ only in case"),
        ("id,x\nM\u00fc,1\nMu\u0308,2\n", 3, "case or Unicode form"),
        ("id,x\na,1\n,2\n", 3, "has no key"),
        ("My samples\nid,x\na,1\n", 1, "title above the header"),
        ("My samples;;\n;;\nid;x;y\na;1;2\n", 1, "title above the header"),
        ("Exported, 2026\n# by hand\nid\tx\ty\na\t1\t2\n", 3, "remove a title"),
        ("id,x\na,1\nb,2,3\n", 3, "no heading"),
        (",x,y\nS1,1,2\n", 1, "column 1 has a value on line 2"),
        ('id\tx\na\t"1\nb\t2"\n', 2, "a quote reaches into another row"),
        ("id,ID\na,1\n", 1, "both give the parameter id"),
        ('id,x\na,"1\nb,2\n', 2, "close each quote"),
        ("id,x\né,1\n".encode("cp1252"), 2, "save it as UTF-8"),
        ("id,x\n", None, "no rows"),
        (b"PK\x03\x04", None, "workbook"),
        ('[{"id": ["a"]}]', None, "object 1"),
    ],
)
def test_a_bad_sheet_is_refused_at_its_place(clone, content, line, says):
    sheet = clone.write("s.csv", content)
    task(clone, 'each.rows = "s.csv"')
    problem = clone.problem("t", says=says)
    assert (problem["file"], problem["line"]) == (str(sheet), line)


FILES = 'each.files = "in/${n}.txt"\n'


@pytest.mark.parametrize(
    ("keys", "code", "says"),
    [
        ('each.files = "no/${n}.txt"', "no-items", "matches nothing in"),
        (FILES + 'params.n = "a"', "invalid-items", "is one path"),
        ('each.matrix.v = ["\\u00fc", "u\\u0308"]', "invalid-items", "twice"),
        ('each.files = "in/{n}.txt"', "invalid-items", "write ${n} for {n}"),
        ('each.files = "*/${n}.txt"', "invalid-items", "both give n = 'a'"),
        (FILES + 'outputs = ["o"]', "shared-output", "core/t/@a and core/t/@b both write 'o'"),
        (FILES + 'outputs = ["o/${name}"]', "invalid-items", "$name in outputs is no parameter"),
        (FILES + 'outputs = ["in/${n}.new.txt"]', "invalid-items", "would be an item next"),
        (FILES + 'sources = ["also/${n}.txt"]', "missing-source", "also/b.txt"),
        (FILES + "each.matrix.n = [1]", "invalid-items", "both each.matrix and each.files"),
        (FILES + 'secrets = ["n"]', "invalid-param", "named in secrets"),
        (FILES + "params.other = {}", "missing-param", "other"),
        ('each.matrix.v = ["a", "A"]', "invalid-items", "twice"),
        ('each.matrix.v = ["..", "b"]\noutputs = ["$v/x"]', "invalid-param", "leave its place"),
        ("each.matrix.v = []", "invalid-document", "no items"),
        ("each.matrix = { v = [1], exclude = [{ v = 2 }] }", "invalid-items", "matrix lacks"),
        ("each = { matrix.v = [1], exclude = [{ w = 1 }] }", "invalid-items", "names 'w'"),
        (f"each.matrix = {{ a = {[*range(600)]}, b = {[*range(600)]} }}", None, "over 250,000"),
        ("matrix.v = [1]", "invalid-document", "did you mean 'each'"),
        ('each.row = "s.csv"', "invalid-document", "did you mean 'rows'"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_work_is_refused_at_its_line(clone, keys, code, says):
    for name in ("in/a.txt", "in/b.txt", "also/a.txt"):
        clone.write(name, "")
    task(clone, keys)
    problem = clone.problem("t", code=code, says=says)
    assert problem["file"].endswith("swaw.toml") and problem["line"]


def test_a_script_that_spells_a_column_as_its_heading_is_refused(clone):
    clone.write("s.csv", "id,R1\na,x\n")
    task(clone, 'each.rows = "s.csv"', run='echo "$R1"')
    clone.refused("t", says="gives $r1, not $R1")


def test_files_that_the_same_run_writes_need_each_from(clone):
    clone.write("parts/old", "")
    clone.tasks("""
        [tasks]
        split = { run = "true", outputs = ["parts"] }
        t = { run = "true", requires = ["split"], each.files = "parts/*" }
    """)
    clone.refused("t", code="invalid-items", says='add each.from = "split"')


def test_check_reads_the_items_and_only_warns_where_there_are_none(clone):
    task(clone, FILES)
    assert [
        (one["code"], one["severity"]) for one in clone.call("check", "--json").json["findings"]
    ] == [("no-items", "warning")]
    clone.write("s.csv", "id\na\na\n")
    task(clone, 'each.rows = "s.csv"')
    result = clone.call("check")
    assert result.code == 1 and "repeats the key" in result.out + result.err


def test_a_skill_reads_its_items_from_a_space_and_a_mate_counts(project):
    assert project.call("space", "create", "data").code == 0
    space = project.home / "admin/spaces/data"
    for name in ("a_1", "a_2", "b_1", "b_2"):
        project.write(space / name, name)
    project.sh(
        "core/join",
        'cat "$SWAW_INPUT_ITEM" "$SWAW_INPUT_MATE" > deep/out',
        each={"space": "data", "files": "${s}_1"},
        inputs={"mate": {"space": "data", "path": "${s}_2"}},
        outputs={"out": {"path": "deep/out", "export": "${s}.txt"}},
        cache=True,
    )
    project.tree("core/join/.tree")
    for name in ("b_1", "b_2"):
        project.write(space / name, "new")
        nodes = project.tree("core/join/.tree")
        assert [one["reason"] for one in nodes.values()] == ["cached", None]
    assert project.lines(".swaw/admin/export/b.txt") == ["newnew"]
