//! A `webhooks.db` remembers the configuration file that it belongs to. No other file gets it by
//! default, or a live event could go to a staging application.

use std::path::{Path, PathBuf};

use webhook_kit::store::{RecordChange, Records, StoreErrorKind};

use crate::config::StoreFile;

const OWNER: &str = "configuration-file";

/// Refuses an existing store that is another file's, or may be. It changes nothing, so it can come
/// before the migration.
pub(crate) async fn check(store: &dyn Records, file: &StoreFile) -> anyhow::Result<()> {
    if file.is_named {
        return Ok(());
    }
    let owner = match store.records(OWNER).await {
        Ok(mut found) => found.remove(OWNER),
        // Format 1 has no records. Any other cause stops the migration too, which names it.
        Err(error) if error.kind() == StoreErrorKind::Misconfigured => None,
        Err(error) => anyhow::bail!("store: {error}"),
    };
    match owner {
        Some(owner) => admit(file, &owner),
        None => file.rival().map_or(Ok(()), |it| Err(file.refusal("may belong to", &it).into())),
    }
}

/// Makes a migrated store this file's, if it is nobody's. A file that names the store also takes
/// it over from one that is gone.
pub(crate) async fn claim(store: &dyn Records, file: &StoreFile) -> anyhow::Result<()> {
    if !file.has_default_name() {
        return Ok(());
    }
    let ours = name_of(file);
    let agree = async |expected: Option<&str>| {
        let standing = RecordChange::new(OWNER, expected, Some(&ours)).make(store).await;
        standing.map_err(|error| anyhow::anyhow!("store: {error}"))
    };
    let Some(owner) = agree(None).await? else { return Ok(()) };
    if file.is_named && !path_of(file, &owner).exists() {
        agree(Some(&owner)).await?;
    }
    admit(file, &owner)
}

fn admit(file: &StoreFile, owner: &str) -> anyhow::Result<()> {
    match file.is_named || owner == name_of(file) {
        true => Ok(()),
        false => Err(file.refusal("belongs to", &path_of(file, owner)).into()),
    }
}

/// A file beside the store is known by its name alone, so that their folder can be moved.
fn name_of(file: &StoreFile) -> String {
    let folder = folder_of(file);
    file.config.strip_prefix(folder).unwrap_or(&file.config).to_string_lossy().into_owned()
}

fn path_of(file: &StoreFile, owner: &str) -> PathBuf {
    folder_of(file).join(owner)
}

fn folder_of(file: &StoreFile) -> PathBuf {
    let folder = file.path.parent().unwrap_or(Path::new(""));
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
