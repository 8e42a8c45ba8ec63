//! Every TOML sample in the manual loads, and each crate has a front page that works anywhere.

use std::path::{Path, PathBuf};

use toml::{Table, Value};

use crate::harness::*;

/// Every provider with an HMAC key takes it: it is hex, and so base64 too.
const ANY_SECRET: &str = "00112233445566778899aabbccddeeff";

fn pages() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = [root.join("docs"), root.join("webhook-cli"), root]
        .into_iter()
        .flat_map(|folder| folder.read_dir().unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

fn samples(page: &str) -> impl Iterator<Item = &str> {
    page.split("```toml").skip(1).map(|rest| rest.split_once("```").unwrap().0)
}

fn is_cargo_manifest(sample: &Table) -> bool {
    sample.keys().any(|key| key.ends_with("dependencies") || key == "webhook-kit")
}

/// Sets the variables that a sample names, and points its paths at files that exist.
fn provide(table: &mut Table, variables: &mut Vec<(String, &'static str)>) {
    for (key, value) in table.iter_mut() {
        match (key.as_str(), value) {
            (_, Value::Table(table)) => provide(table, variables),
            ("store_env", Value::String(name)) => variables.push((name.clone(), "postgres://")),
            (_, Value::String(name)) if key.ends_with("_env") => {
                variables.push((name.clone(), ANY_SECRET))
            }
            (_, Value::Array(names)) if key.ends_with("_env") => {
                let value = if key == "sealing_key_env" { SEALING_KEYS[0] } else { ANY_SECRET };
                variables.extend(names.iter().map(|name| (name.as_str().unwrap().into(), value)));
            }
            ("secret_file", Value::Array(paths)) => paths.fill("secret".into()),
            ("token_file", path) => *path = "secret".into(),
            ("ca_file", Value::Array(paths)) => paths.fill("cert".into()),
            ("cert" | "key", Value::String(path)) if path.ends_with(".pem") => path.clone_from(key),
            _ => {}
        }
    }
}

fn setup_for(mut sample: Table) -> Setup {
    let mut variables = Vec::new();
    provide(&mut sample, &mut variables);
    let made = rcgen::generate_simple_self_signed([]).unwrap();
    let setup = Setup::exactly(sample.to_string())
        .file("secret", ANY_SECRET)
        .file("cert", made.cert.pem())
        .file("key", made.signing_key.serialize_pem());
    variables.iter().fold(setup, |setup, (name, value)| setup.env(name, value))
}

#[tokio::test]
async fn every_sample_is_a_valid_configuration() {
    let mut loaded = 0;
    for page in pages() {
        for text in samples(&std::fs::read_to_string(&page).unwrap()) {
            let sample = text.parse().unwrap_or_else(|error| panic!("{}: {error}", page.display()));
            if is_cargo_manifest(&sample) {
                continue;
            }
            let finished = setup_for(sample).run("serve --config webhook.toml --check").await;
            assert_eq!(finished.code, Some(0), "{}:{text}{}", page.display(), finished.stderr);
            loaded += 1;
        }
    }
    assert!(loaded > 0, "no sample was found");
}

/// The error for an unknown key lists the known ones.
#[tokio::test]
async fn every_key_is_documented() {
    let page = pages().into_iter().find(|page| page.ends_with("configuration.md")).unwrap();
    let page = std::fs::read_to_string(page).unwrap();
    let tables =
        "postgres redis sources.crm worker limits admin delivery delivery.notices retention";
    for table in tables.split(' ').map(|name| format!("[{name}]")).chain([String::new()]) {
        let setup = Setup::exactly(format!("{table}\nunheard_of = 1"));
        let error = setup.run("serve --config webhook.toml --check").await.stderr;
        let (_, known) = error.split_once("unknown key; expected").expect(&error);
        for key in known.split('`').skip(1).step_by(2) {
            let mentions = [format!("{key}`"), format!("`{key}."), format!("[{key}")];
            assert!(mentions.iter().any(|mention| page.contains(mention)), "{table} {key}");
        }
    }
}

/// A front page is shown on a registry and in rustdoc, where no file of ours lies beside it. Only
/// rustdoc would follow a link to an item, or hide a line of an example.
#[test]
fn every_crate_has_a_front_page_that_needs_nothing_beside_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders = root.read_dir().unwrap().map(|entry| entry.unwrap());
    let crates =
        folders.filter(|entry| entry.file_name().to_string_lossy().starts_with("webhook-"));
    for folder in crates.map(|entry| entry.path()).chain([root.join("src")]) {
        let page = std::fs::read_to_string(folder.join("README.md")).expect("a README.md");
        let is_portable = page.split("](").skip(1).all(|target| target.starts_with("https://"))
            && !page.contains("[`")
            && !page.contains("\n# ");
        assert!(is_portable && page.contains("```"), "{}", folder.display());
    }
}
