import sqlite3
import traceback
from io import StringIO

import pandas as pd
import pytest
import sqlalchemy

from mm2nn import InputError
from mm2nn.data import Clock, DataError, Query, load
from mm2nn.data.database import cause, url_in, without
from mm2nn.data.formats import limits
from mm2nn.data.formats.sql import one_select
from mm2nn.ir.program import Field, Program
from mm2nn.language import read_model
from mm2nn.scoring.sql_output import store_findings
from support import DATABASE_PASSWORD as PASSWORD
from support import run

ROWS = [(at, at / 8, "AB"[at % 2], 3 * at / 8 + at % 2) for at in range(60)]


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def url(request, tmp_path, monkeypatch):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else f"sqlite:///{tmp_path}/a plant.db"
    with sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool).begin() as connection:
        connection.exec_driver_sql("DROP TABLE IF EXISTS cuts")
        connection.exec_driver_sql("CREATE TABLE cuts (id integer, feed numeric, tool text, energy double precision)")
        connection.exec_driver_sql(f"INSERT INTO cuts VALUES {', '.join(map(str, ROWS))}")
    monkeypatch.setenv("PLANT_DB", url)
    return url


def select(sql, column="feed", database="PLANT_DB"):
    return load(Query(sql, Program((Field(column, column),)), reading={"database": database}))


def refusal(*arguments, **options):
    with pytest.raises(DataError) as raised:
        select(*arguments, **options)
    told = "".join(traceback.format_exception(raised.value))
    assert PASSWORD not in told and "engineer" not in told
    return str(raised.value)


def test_a_query_is_read_in_batches(url, monkeypatch):
    sql = "SELECT * FROM cuts WHERE tool LIKE 'A%' AND tool <> ':x;' ORDER BY id;"
    whole = select(sql)
    assert whole.table["feed"].tolist() == [row[1] for row in ROWS[::2]]
    monkeypatch.setattr(limits, "VALUES_AT_ONCE", 320)
    assert select(sql).table.equals(whole.table)
    assert select(sql).digest == whole.digest != select("SELECT * FROM cuts").digest
    assert "no rows" in refusal("SELECT * FROM cuts WHERE id < 0")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_long_query_stands_in_a_file_beside_the_model(url, tmp_path, encoding):
    lines = ["-- the mill's; cuts", "SELECT feed, energy", "FROM cuts", "WHERE tool = 'A';  -- roughing", ""]
    (tmp_path / "select cuts.sql").write_bytes("\r\n".join(lines).encode(encoding))
    block = 'data "select cuts.sql" { database env "PLANT_DB" }'
    (tmp_path / "m.mfg").write_text(f"{block} process P {{ parameter feed metric energy }} predict energy")
    assert read_model(tmp_path / "m.mfg").datasets["energy"].table["feed"].tolist() == [row[1] for row in ROWS[::2]]
    assert "there is no file absent.sql" in refusal("absent.sql")


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM cuts",
        "SELECT 1; COMMIT; DELETE FROM cuts",
        "WITH one AS (SELECT 1) DELETE FROM cuts RETURNING feed",
        "WITH gone AS (DELETE FROM cuts RETURNING feed) SELECT * FROM gone",
    ],
)
def test_nothing_is_written(url, sql):
    refusal(sql)
    assert len(select("SELECT * FROM cuts").table) == len(ROWS)


@pytest.mark.slow
def test_postgres_is_asked_for_a_read_only_transaction_and_keeps_its_secrets(postgres, monkeypatch):
    monkeypatch.setenv("PLANT_DB", postgres)
    assert select("SELECT current_setting('transaction_read_only') = 'on' AS feed").table["feed"].tolist() == [1]
    assert "invalid input" in refusal("SELECT current_user::text::integer")
    monkeypatch.setenv("PLANT_DB", postgres.replace(PASSWORD, PASSWORD + "x"))
    assert "refuses the user or the password" in refusal("SELECT 1")
    monkeypatch.setenv("PLANT_DB", postgres.replace("postgresql:", "postgres:"))
    assert select("SELECT 1 AS feed").table["feed"].tolist() == [1]
    monkeypatch.setenv("PLANT_DB", postgres + "/absent")
    assert "does not answer" in refusal("SELECT 1")


@pytest.mark.slow
def test_the_types_of_postgres_and_a_connection_that_breaks(postgres, monkeypatch):
    monkeypatch.setenv("PLANT_DB", f"{postgres}&options=-ctimezone=Europe/Berlin")
    sql = """SELECT t::timestamptz, tool::numeric(12, 8), feed::real, wet, E'it\\'s;' FROM (VALUES
        ('2024-10-27 00:30Z', 0, 34.6, true), ('2024-10-27 01:30:00.5Z', 1, 'NaN', false)) v(t, tool, feed, wet)"""
    fields = Field("tool", "tool", "category"), Field("feed", "feed"), Field("wet", "wet")
    found = load(Query(sql, Program(fields), time=Clock(("t",)), reading={"database": "PLANT_DB"}))
    assert found.times.seconds.tolist() == [1729989000, 1729992600.5]  # both are 02:30 in Berlin
    assert found.table.astype(object).fillna("").to_numpy().tolist() == [["0.00000000", 34.6, 1], ["1.00000000", "", 0]]
    monkeypatch.setattr(limits, "VALUES_AT_ONCE", 320)
    dropped = "SELECT feed, CASE feed WHEN 50 THEN pg_terminate_backend(pg_backend_pid()) END"
    assert "failed" in refusal(f"{dropped} FROM generate_series(1, 99) feed")


@pytest.mark.parametrize(
    ("backend", "reading", "writing"),
    [
        ("mssql", ";WITH a AS (SELECT [it's; ]] update] FROM b) SELECT * FROM a", "SELECT 1 DELETE FROM cuts COMMIT"),
        ("mssql", "SELECT last_update, created, 'drop' FROM #exec;", "SELECT * INTO copy FROM cuts"),
        ("mysql", "# it's\nSELECT `a;'b` FROM c WHERE d = 'it\\'s;'", "SELECT 1 /*! INTO OUTFILE 'a' */"),
        ("postgresql", "SELECT $a$it's;$a$, ARRAY['];']", "SELECT E'\\''; DELETE FROM cuts; --'"),
        ("sqlite", "SELECT [it's;] FROM cuts", "SELECT [it's]; DELETE FROM cuts; --'"),
    ],
)
def test_each_database_quotes_in_its_own_way(backend, reading, writing):
    assert one_select(reading, backend) == reading.strip(";")
    with pytest.raises(DataError):
        one_select(writing, backend)


def test_the_messages_of_odbc_are_understood_and_kept_discreet():
    url = sqlalchemy.make_url(f"mssql+pyodbc:///?odbc_connect=UID%3Dengineer%3BPWD%3D%7B{PASSWORD}%7D")

    def fault(text):
        return sqlalchemy.exc.DBAPIError(None, None, Exception(text))

    assert "does not answer" in cause(url, fault("[HYT00] Login timeout expired (0)"))
    assert "no such database" in cause(url, fault('Cannot open database "a" requested by the login. The login failed.'))
    assert "the password" in cause(url, fault("Login failed for user 'engineer'."))
    assert without(url, fault(f"no right for engineer, {PASSWORD}")) == "no right for …, …"


def test_verdicts_go_to_a_table_that_its_user_made_without_quotes(url, monkeypatch):
    monkeypatch.setattr(sqlalchemy.CursorResult, "rowcount", -1)  # as under SQL Server's NOCOUNT
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(
            "CREATE TABLE Lots (Batch integer PRIMARY KEY, Status text, lstm_Purity real, Start timestamp)"
        )
    rows = [
        {"batch": batch, "status": "ok", "lstm_Purity": at, "start": "2024-05-01"} for at, batch in enumerate("787")
    ]
    list(store_findings([{"kind": "prediction", **row} for row in rows], "PLANT_DB", "Lots"))
    with engine.connect() as connection:
        assert connection.exec_driver_sql("SELECT Batch, Status, lstm_Purity FROM Lots ORDER BY 1").all() == [
            (7, "ok", 2),
            (8, "ok", 1),
        ]


def test_faults_name_the_cause_and_not_the_url(tmp_path, monkeypatch):
    monkeypatch.delenv("PLANT_DB", raising=False)
    assert "set the environment variable PLANT_DB" in refusal("SELECT 1")
    assert "not the URL itself" in refusal("SELECT 1", database=f"sqlite:///{PASSWORD}")
    monkeypatch.setenv("PLANT_DB", f"engineer:{PASSWORD}")
    assert "not a URL" in refusal("SELECT 1")
    with pytest.raises(InputError, match="%40"):
        monkeypatch.setenv("PLANT_DB", f"postgresql://engineer:a@{PASSWORD}@127.0.0.1/plant")
        url_in("PLANT_DB", "a test")
    monkeypatch.setenv("PLANT_DB", f"sqlite:///{tmp_path}/{PASSWORD}.db")
    assert "no such database" in refusal("SELECT 1")
    assert not list(tmp_path.iterdir())
    sqlite3.connect(tmp_path / f"{PASSWORD}.db").close()
    assert "no such table: cuts" in refusal("SELECT * FROM cuts")


@pytest.mark.slow
def test_build_from_a_query_then_score_a_query_and_a_pattern(url, tmp_path):
    (tmp_path / "m.mfg").write_text(
        'data "SELECT * FROM cuts ORDER BY id" { database env "PLANT_DB" }\n'
        "process P { parameter feed parameter tool: category metric energy } predict energy using linear"
    )
    built = run("build", "m.mfg", "-o", "out", cwd=tmp_path)
    assert built.returncode == 0, built.stderr
    for path in (tmp_path / "out/energy").iterdir():
        assert not any(secret.encode() in path.read_bytes() for secret in (PASSWORD, url, "plant.db"))

    scored = run("score", "out/energy", "SELECT * FROM cuts", "--database-env", "PLANT_DB", cwd=tmp_path)
    scores = pd.read_csv(StringIO(scored.stdout))
    assert scores["predicted_energy"].tolist() == pytest.approx([row[3] for row in ROWS], abs=0.1)

    (tmp_path / "new_A.csv").write_text("feed,note\n2,first\n")
    pd.DataFrame({"spare": [7], "Feed": [2.0]}).to_parquet(tmp_path / "new_B.csv")
    scores = pd.read_csv(StringIO(run("score", "out/energy", "new_{tool}.csv", cwd=tmp_path).stdout))
    assert scores.iloc[:, :5].astype(object).fillna("").to_dict("list") == {
        "file": ["new_A.csv", "new_B.csv"],
        "feed": [2, 2],
        "note": ["first", ""],
        "tool": ["A", "B"],
        "spare": ["", 7],
    }
    assert scores["predicted_energy"].tolist() == pytest.approx([6, 7], abs=0.1)
    assert "is being read" in run("score", "out/energy", "new_*.csv", "-o", "new_A.csv", cwd=tmp_path).stderr
