"""Prints DuckDB's time for a suite job, on two threads, on `train.txt` in the working directory.

    python duck.py stats|mine|reason

Start-up is not timed. `mine` counts only the rules whose body is a path of two steps.
The spill directory's size is limited, since the largest graph would otherwise fill the disk.
"""

import re
import sys
import time
from pathlib import Path

import duckdb

LOAD_SQL = """CREATE TABLE facts AS SELECT DISTINCT * FROM read_csv('train.txt', delim = '\t',
    quote = '', header = false, columns = {'s': 'TEXT', 'p': 'TEXT', 'o': 'TEXT'})"""

STATS_SQL = """CREATE TABLE sizes AS SELECT p, count(*) FROM facts GROUP BY p;
    SELECT median(degree), max(degree) FROM (SELECT count(*) AS degree FROM
        (SELECT s FROM facts UNION ALL SELECT o FROM facts WHERE p != 'rdf:type') GROUP BY s)"""

MINE_SQL = """CREATE TABLE edges AS SELECT hash(s) AS s, hash(p) >> 1 AS p, hash(o) AS o FROM facts
        WHERE p != 'rdf:type';
    WITH steps AS (FROM edges UNION ALL SELECT o, ~p, s FROM edges),
    bodies AS MATERIALIZED (SELECT DISTINCT a.p AS first, b.p AS second, a.s, b.o
        FROM steps a JOIN steps b ON a.o = b.s WHERE a.s != b.o AND a.s != a.o AND b.s != b.o),
    sizes AS (SELECT first, second, count(*) AS size FROM bodies GROUP BY ALL),
    supports AS (SELECT first, second, p, count(*) AS support
        FROM bodies JOIN edges USING (s, o) GROUP BY ALL)
    FROM supports JOIN sizes USING (first, second) WHERE support >= 2 AND support >= 0.1 * size"""

REASON_SQL = """COPY (WITH RECURSIVE step AS MATERIALIZED (SELECT s, o FROM facts WHERE p = '{}'),
    within AS (FROM step UNION SELECT within.s, step.o FROM within JOIN step ON within.o = step.s)
    SELECT s, 'within', o FROM within) TO '/dev/null' (FORMAT csv, DELIMITER '\t')"""


def main() -> None:
    hierarchy = re.findall("<(.*?)>", Path("closure.rules").read_text(encoding="utf-8"))[0]
    query = {"stats": STATS_SQL, "mine": MINE_SQL, "reason": REASON_SQL.format(hierarchy)}[
        sys.argv[1]
    ]
    times: list[float] = []
    while len(times) < 9 and sum(times) < 3:
        with duckdb.connect(config={"threads": 2, "max_temp_directory_size": "30GB"}) as database:
            database.execute("SET enable_progress_bar = false")
            start = time.perf_counter()
            database.execute(LOAD_SQL).execute(query).fetchall()
            times.append(time.perf_counter() - start)
    print(min(times))


if __name__ == "__main__":
    main()
