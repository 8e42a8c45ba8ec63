//! A store never applies a migration twice, so an edit would reach new stores only.

use webhook_kit::{Key, PostgresStore, SqliteStore};

/// The digest of each migration as it is run, in order.
fn digests(script: &str) -> Vec<String> {
    let migrations = script.split("\n-- Migration ").skip(1);
    migrations.map(|sql| Key::custom([sql]).to_string()).collect()
}

const RULE: &str = "a released migration never changes; a new one adds its digest and its fixtures";

#[test]
fn sqlite_migrations_are_pinned() {
    let released = ["7d95fe87f55b047e8fc1979f74026d3c0b9eccc534efc8a294464889f2aeebe1"];
    assert_eq!(digests(&SqliteStore::migration_sql()), released, "{RULE}");
}

#[test]
fn postgres_migrations_are_pinned() {
    let released = ["5162f293ca96d6d4960b05212b41c3a08fd5935aa6b0e9a669baa648ec2d5c0b"];
    let script = PostgresStore::builder().migration_sql().unwrap();
    assert_eq!(digests(script.strip_suffix("\nEND $migrate$;\n").unwrap()), released, "{RULE}");
}
