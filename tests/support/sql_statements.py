"""Seeded SQL writes of the kinds that agents send, for SQLite and for PostgreSQL."""

import random

TEXTS = [
    "plain",
    "",
    " spaced ",
    "O''Brien",
    "é ü 日本語 🎉",
    "a\r\nb",
    "back\\slash",
    "semi; colon -- /* not a comment",
    "100% ? $1 :x",
    "007",
    "1e3",
    "WHERE (from",
]

_SCHEMA = """
CREATE TABLE people (id {serial}, name text NOT NULL, email text UNIQUE, age integer,
    score numeric(8, 2) DEFAULT 0, active boolean DEFAULT true,
    joined timestamp DEFAULT CURRENT_TIMESTAMP);
CREATE TABLE stock (shop text, item integer,
    amount integer NOT NULL DEFAULT 0 CHECK (amount > -999), price real,
    PRIMARY KEY (shop, item)) {without_rowid};
CREATE TABLE events (kind text, size integer, detail {json});
CREATE TABLE "Odd Name" ("Key" varchar(60) PRIMARY KEY, "select" text, twice integer
    GENERATED ALWAYS AS (length("Key") * 2) STORED);
CREATE TABLE notes (id {serial}, body text, edits integer DEFAULT 0);
CREATE TABLE audit (what text);
CREATE VIEW adults AS SELECT id, name, age FROM people WHERE age >= 18;
"""
SCHEMA = {
    "sqlite": _SCHEMA.format(serial="integer PRIMARY KEY", json="", without_rowid="WITHOUT ROWID")
    + """CREATE TRIGGER noted AFTER UPDATE OF body ON notes BEGIN
        INSERT INTO audit VALUES (new.body); UPDATE notes SET edits = edits + 1 WHERE id = new.id;
    END;""",
    "postgres": _SCHEMA.format(serial="serial PRIMARY KEY", json="jsonb", without_rowid="")
    + """CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit VALUES (NEW.body); NEW.edits := NEW.edits + 1; RETURN NEW; END $$;
    CREATE TRIGGER noted BEFORE UPDATE OF body ON notes FOR EACH ROW EXECUTE FUNCTION noted();""",
}


class Statements:
    """Valid statements for SCHEMA. `ask` runs a query, so that they can name rows that exist."""

    def __init__(self, dialect, seed, ask):
        self.dialect, self.ask, self.chance = dialect, ask, random.Random(seed)
        self.count = 0

    def take(self, count):
        """So many statements. Each must have been run before the next is asked for."""
        kinds = [*[self.insert] * 5, *[self.upsert] * 2, *[self.update] * 5, self.delete]
        kinds += [self.delete, self.copy, self.define]
        end = self.count + count
        while self.count < end:
            for statement in (self.insert if self.count < 20 else self.chance.choice(kinds))():
                self.count += 1
                yield statement + self.pick("", "", ";", " /* done */")

    def pick(self, *choices):
        return self.chance.choice(choices)

    def text(self):
        return f"'{self.pick(*TEXTS)}{self.count}'"

    def number(self):
        return self.chance.randint(1, 90)

    def some(self, column, table):
        """A literal for a value that the column holds."""
        found = self.ask(f"SELECT {column} FROM {table} WHERE {column} IS NOT NULL ORDER BY 1")
        value = self.chance.choice(found)[0] if found else "0"
        return value if isinstance(value, int) else "'" + value.replace("'", "''") + "'"

    def insert(self):
        n, text, number = self.count, self.text, self.number
        rows = ", ".join(f"({text()}, {self.pick(number(), 'NULL')})" for _ in range(3))
        yield self.pick(
            f"INSERT INTO people (name, age) VALUES {rows}",
            f"insert into people(name, email, score) values ({text()}, 'u{n}@x', 12.345)",
            f"INSERT INTO People (name, age, active) VALUES (upper({text()}), '{number()}', false)",
            f"INSERT INTO people (name, joined) VALUES ({text()} || 'x', CURRENT_TIMESTAMP)",
            f"INSERT INTO people (name, joined) VALUES ({text()}, '2027-01-05 10:00')",
            f"INSERT INTO stock VALUES ({text()}, {n}, {number()} * 2, 0.1 + {number()})",
            f"INSERT INTO stock (item, shop) VALUES ({n}, 'north'), ({n}, 'south')",
            f"""INSERT INTO events VALUES ({text()}, {number()}, '{{"b":  1, "a": [{n}]}}')""",
            "INSERT INTO events (kind) VALUES ('tick'), ('tick')",
            f'INSERT INTO "Odd Name" ("Key", "select") VALUES ({text()}, {n})',
            f"INSERT /* a note */ INTO notes (body) VALUES ({text()})",
            "INSERT INTO notes DEFAULT VALUES",
            f"INSERT INTO notes (body) VALUES ((SELECT max(name) FROM people) || {n})",
        )

    def upsert(self):
        n, email, text = self.count, self.some("email", "people"), self.text
        item = self.pick(self.some("item", "stock"), n)
        person = f"INTO people (name, email) VALUES ({text()}, {email}), ({text()}, 'n{n}@x')"
        choices = [
            f"INSERT {person} ON CONFLICT (email) DO UPDATE SET name = excluded.name",
            f"INSERT {person} ON CONFLICT DO NOTHING",
            f"INSERT INTO stock AS s (shop, item, amount) VALUES ('north', {item}, {self.number()})"
            " ON CONFLICT (shop, item) DO UPDATE SET amount = s.amount + excluded.amount"
            " WHERE s.amount < 9000",
        ]
        if self.dialect == "sqlite":
            choices += [f"INSERT OR REPLACE {person}", f"INSERT OR IGNORE {person}"]
        yield self.pick(*choices)

    def update(self):
        text, number, person = self.text, self.number, self.some("id", "people")
        kind, key = self.some("kind", "events"), self.some('"Key"', '"Odd Name"')
        yield self.pick(
            f"UPDATE people SET name = {text()} WHERE id = {person}",
            f"UPDATE people SET name = {text()} WHERE name = {self.some('name', 'people')}",
            f"UPDATE people SET age = coalesce(age, 0) + 1, active = NOT active"
            f" WHERE id <= {person}",
            f"UPDATE people AS p SET score = p.score + 0.255 WHERE p.id IN ({person}, 1, 2)",
            f"UPDATE people SET (name, age) = ({text()}, NULL) WHERE id = '{person}'",
            f"UPDATE people SET name = CASE WHEN age IS NULL THEN {text()} ELSE name || '!' END,"
            f" joined = CURRENT_TIMESTAMP WHERE id BETWEEN {person} AND {person} + 3",
            f"UPDATE people SET age = (SELECT count(*) + {self.count} FROM stock)"
            f" WHERE id = {person}",
            f"UPDATE stock SET item = item + 100000 WHERE item = {self.some('item', 'stock')}",
            f"UPDATE stock SET amount = amount + {number()}, price = price / 3",
            f"UPDATE stock SET amount = amount + p.id FROM people p WHERE p.id = {person}",
            f"UPDATE events SET size = {self.count} WHERE kind = {kind}",
            f'UPDATE "Odd Name" SET "select" = {text()} WHERE "Key" = {key}',
            f"UPDATE notes SET body = {text()} WHERE id = {self.some('id', 'notes')}",
        )

    def delete(self):
        person = self.some("id", "people")
        yield self.pick(
            f"DELETE FROM people WHERE id = {person}",
            f"DELETE FROM people WHERE lower(name) = lower({self.some('name', 'people')})",
            "DELETE FROM people WHERE id IN"
            f" (SELECT id FROM people WHERE id >= {person} ORDER BY id LIMIT 2)",
            f"DELETE FROM stock WHERE item = {self.some('item', 'stock')}",
            f"DELETE FROM events WHERE kind = {self.some('kind', 'events')}",
            f"DELETE FROM notes WHERE id = {self.some('id', 'notes')}",
            "DELETE FROM audit",
        )

    def copy(self):
        person = self.some("id", "people")
        yield self.pick(
            f"INSERT INTO events (kind, size) SELECT name, age FROM people WHERE id = {person}",
            "INSERT INTO events (kind, size) SELECT 'adults', count(*) FROM adults",
            "INSERT INTO people (name, joined) SELECT name || ' II', CURRENT_TIMESTAMP FROM people"
            f" WHERE id = {person}",
            f"INSERT INTO notes (body) WITH n(i) AS (VALUES (1), ({person}))"
            " SELECT 'n' || i FROM n",
        )

    def define(self):
        table = f"extra{self.count}"
        yield self.pick(
            f"CREATE TABLE {table} (a integer PRIMARY KEY, b text DEFAULT 'x', UNIQUE (b))",
            f"CREATE TABLE IF NOT EXISTS {table} (a integer, b varchar(10))",
            f"CREATE TABLE {table} AS SELECT id AS a, name AS b FROM people",
        )
        yield from self.chance.sample(
            [
                f"ALTER TABLE {table} ADD COLUMN c text NOT NULL DEFAULT ''",
                f"ALTER TABLE {table} RENAME COLUMN b TO d",
                f"CREATE UNIQUE INDEX {table}_a ON {table} (a) WHERE a > 0",
                f"CREATE VIEW {table}_v AS SELECT name FROM people",
            ],
            k=2,
        )
        yield self.pick(f"DROP TABLE {table}", f"ALTER TABLE {table} RENAME TO {table}_old")
