//! Copies events in bulk. Tables, columns and indexes come from the database's catalogue, so this
//! relies only on the few column names below.

use std::ops::RangeInclusive;

use anyhow::Result;

use crate::database::{Database, Kind};

/// The columns that tie a row to its event. Each published event here has one delivery, so the two
/// have the same number.
const LINKS: [&str; 3] = ["sequence", "delivery", "event"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Inbox,
    Outbox,
}

/// The store holds one event for each count, numbered from 1. Each gets copies up to its count.
pub(super) async fn make(
    database: &Database,
    side: Side,
    counts: impl ExactSizeIterator<Item = usize>,
) -> Result<()> {
    let mut last = counts.len();
    let numbers = Vec::from_iter(counts.map(|count| {
        let first = last + 1;
        last += count.saturating_sub(1);
        first..=last
    }));
    for name in table_names(database, side).await? {
        let table = Table::read(database, side, name).await?;
        let Some(link) = LINKS.into_iter().find(|link| table.has(link)) else { continue };
        let (set_aside, restore) = table.obstacles(database).await?;
        let copies = (1..).zip(&numbers).filter(|(_, numbers)| !numbers.is_empty());
        let inserts = copies.map(|(original, numbers)| table.insert(link, original, numbers));
        let script = [
            table.opening(),
            set_aside.join(";"),
            Vec::from_iter(inserts).join(";"),
            restore.join(";"),
            table.closing(last),
        ];
        database.run(&script.join(";\n")).await?;
    }
    Ok(())
}

async fn table_names(database: &Database, side: Side) -> Result<Vec<String>> {
    let names = match database.kind() {
        Kind::Postgres => "SELECT tablename::text FROM pg_tables WHERE schemaname = 'webhook_kit'",
        Kind::Sqlite => {
            "SELECT substr(name, length('{kit}') + 1) FROM sqlite_schema WHERE type = 'table'"
        }
    };
    let mut names = database.texts(names).await?;
    names.retain(|name| name.starts_with(if side == Side::Inbox { "inbox_" } else { "outbox_" }));
    // Its rows belong to objects, and its column `event` holds a key instead of a sequence number.
    names.retain(|name| name != "inbox_marks");
    Ok(names)
}

struct Table {
    kind: Kind,
    side: Side,
    name: String,
    /// Without `id`, which the database fills in.
    columns: Vec<String>,
}

impl Table {
    async fn read(database: &Database, side: Side, name: String) -> Result<Self> {
        let (kind, name) = (database.kind(), format!("{{kit}}{name}"));
        let query = match kind {
            Kind::Postgres => format!(
                "SELECT attname::text FROM pg_attribute WHERE attrelid = '{name}'::regclass AND attnum > 0 AND NOT attisdropped"
            ),
            Kind::Sqlite => format!("SELECT name FROM pragma_table_info('{name}')"),
        };
        let mut columns = database.texts(&query).await?;
        columns.retain(|column| column != "id");
        Ok(Self { kind, side, name, columns })
    }

    fn has(&self, column: &str) -> bool {
        self.columns.iter().any(|own| own == column)
    }

    /// The statements that remove, and those that restore, what is in the way: indexes that are
    /// faster built afterwards, and triggers that would repeat the copies made in other tables.
    async fn obstacles(&self, database: &Database) -> Result<(Vec<String>, Vec<String>)> {
        let name = &self.name;
        let (remove, restore, from) = match self.kind {
            Kind::Postgres => (
                "coalesce('ALTER TABLE ' || indrelid::regclass || ' DROP CONSTRAINT ' || conname,
                    'DROP INDEX ' || indexrelid::regclass)",
                "coalesce('ALTER TABLE ' || indrelid::regclass || ' ADD CONSTRAINT ' || conname
                    || ' ' || pg_get_constraintdef(c.oid), pg_get_indexdef(indexrelid))",
                format!(
                    "pg_index LEFT JOIN pg_constraint c ON conindid = indexrelid
                     WHERE indrelid = '{name}'::regclass ORDER BY indexrelid"
                ),
            ),
            Kind::Sqlite => (
                "'DROP TRIGGER ' || name",
                "sql",
                format!("sqlite_schema WHERE type = 'trigger' AND tbl_name = '{name}'"),
            ),
        };
        let statements = async |text| database.texts(&format!("SELECT {text} FROM {from}")).await;
        Ok((statements(remove).await?, statements(restore).await?))
    }

    fn opening(&self) -> String {
        let begin_with_room = match self.kind {
            Kind::Postgres => "BEGIN; SET LOCAL maintenance_work_mem = '512MB'",
            Kind::Sqlite => "PRAGMA cache_size = -1000000; BEGIN IMMEDIATE",
        };
        format!("{begin_with_room}; CREATE TEMP TABLE originals AS SELECT * FROM {}", self.name)
    }

    fn insert(&self, link: &str, original: usize, numbers: &RangeInclusive<usize>) -> String {
        let (first, last) = (numbers.start(), numbers.end());
        let series = match self.kind {
            Kind::Postgres => format!("SELECT generate_series({first}::bigint, {last}) AS n"),
            Kind::Sqlite => format!(
                "WITH RECURSIVE up (n) AS (
                    SELECT {first} UNION ALL SELECT n + 1 FROM up WHERE n < {last}) SELECT n FROM up"
            ),
        };
        let values = Vec::from_iter(self.columns.iter().map(|column| self.value(column)));
        format!(
            "INSERT INTO {} ({}) SELECT {} FROM originals CROSS JOIN ({series}) series
             WHERE {link} = {original}",
            self.name,
            self.columns.join(", "),
            values.join(", ")
        )
    }

    /// A column of copy number `n`.
    fn value(&self, column: &str) -> String {
        let id = match self.kind {
            Kind::Postgres => "'evt_' || md5(n::text)",
            Kind::Sqlite => "'evt_' || lower(hex(randomblob(16)))",
        };
        match (column, self.kind) {
            _ if LINKS.contains(&column) => "n".into(),
            ("deliveries", _) => "ARRAY[n]".into(),
            ("key", Kind::Postgres) => "sha256(int8send(n))".into(),
            ("key", Kind::Sqlite) => "randomblob(32)".into(),
            ("event_id", _) if self.side == Side::Outbox => id.into(),
            ("event_id", Kind::Postgres) => format!("convert_to({id}, 'UTF8')"),
            ("event_id", Kind::Sqlite) => format!("CAST({id} AS BLOB)"),
            _ if !column.ends_with("_at") => column.into(),
            (_, Kind::Postgres) => format!("{column} + n * interval '1 microsecond'"),
            (_, Kind::Sqlite) => format!("{column} + n"),
        }
    }

    fn closing(&self, last: usize) -> String {
        let name = &self.name;
        let tidy_up = match self.kind {
            Kind::Postgres if self.has("sequence") => {
                format!("SELECT setval(pg_get_serial_sequence('{name}', 'sequence'), {last})")
            }
            Kind::Postgres => String::new(),
            Kind::Sqlite => "PRAGMA cache_size = -2000; PRAGMA shrink_memory".into(),
        };
        format!("DROP TABLE originals; COMMIT; {tidy_up}")
    }
}
