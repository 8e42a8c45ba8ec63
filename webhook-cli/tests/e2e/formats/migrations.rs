//! A store never applies a migration twice, so an edit would reach new stores only.

use std::fs;
use std::path::{Path, PathBuf};

use webhook_kit::Key;

const RULE: &str = "a released migration never changes; a new one adds its digest and its fixtures";

fn in_workspace(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

fn digest(mut files: Vec<PathBuf>) -> String {
    files.sort();
    Key::custom(files.iter().map(|file| fs::read(file).unwrap())).to_string()
}

#[test]
fn sqlite_migrations_are_pinned() {
    let file = in_workspace("webhook-store-sqlite/migrations/0001_tables.sql");
    let released = "46075e5bb0a2e7c8c7bc33365628a2f5650610c5598a8b80c636230dd4284177";
    assert_eq!(digest(vec![file]), released, "{RULE}");
}

#[test]
fn postgres_migrations_are_pinned() {
    let files = fs::read_dir(in_workspace("webhook-store-postgres/migrations/0001")).unwrap();
    let released = "c5b6e551a8c647754abe61996d182429cf10f23d3f0ea20c2a8609c15f285111";
    assert_eq!(digest(files.map(|file| file.unwrap().path()).collect()), released, "{RULE}");
}
