//! The modes of the store's files.
#![cfg(unix)]

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::disk::Folder;
use crate::support::patient;

const UNDER_UMASK: &str = "WEBHOOK_TEST_UNDER_UMASK";

fn modes(folder: &Folder) -> [u32; 4] {
    let mode = |suffix| folder.file(suffix).metadata().unwrap().permissions().mode() & 0o777;
    ["", "-wal", "-shm", "-turn"].map(mode)
}

/// Starts itself again from a shell, since a umask belongs to the whole process.
#[tokio::test]
async fn a_new_store_is_private_under_the_usual_umask() {
    if std::env::var_os(UNDER_UMASK).is_some() {
        let folder = Folder::new();
        let _store = folder.open().await;
        return assert_eq!(modes(&folder), [0o600; 4]);
    }
    let output = std::process::Command::new("sh")
        .args(["-c", "umask 022 && exec \"$0\" a_new_store_is_private"])
        .arg(std::env::current_exe().unwrap())
        .env(UNDER_UMASK, "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[tokio::test]
async fn a_new_store_behind_a_link_is_private() {
    let folder = Folder::new();
    symlink(folder.file(""), folder.file(".link")).unwrap();
    let store = patient().open(folder.file(".link")).await.unwrap();
    store.migrate().await.unwrap();
    assert_eq!(modes(&folder), [0o600; 4]);
}

#[tokio::test]
async fn an_existing_file_keeps_its_mode_and_passes_it_on() {
    let folder = Folder::new();
    fs::File::create(folder.file("")).unwrap();
    fs::set_permissions(folder.file(""), Permissions::from_mode(0o660)).unwrap();
    let _store = folder.open().await;
    assert_eq!(modes(&folder), [0o660; 4]);
}
