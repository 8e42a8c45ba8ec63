//! Makes a module of each page in `docs`, so that rustdoc renders the manual.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=docs");
    let mut modules = String::new();
    for entry in fs::read_dir("docs")? {
        let path = entry?.path();
        let Some(name) = path.file_name().and_then(|name| module_of(name.to_str()?)) else {
            continue;
        };
        writeln!(modules, "#[doc = {:?}] pub mod {name} {{}}", relink(&fs::read_to_string(path)?))?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("manual.rs"), modules)?)
}

fn module_of(file: &str) -> Option<String> {
    file.strip_suffix(".md").filter(|page| !page.contains('/')).map(|page| page.replace('-', "_"))
}

/// Points the links between pages at their modules. Rustdoc has no copy of the package's other
/// files, so a link to one of those keeps only its text.
fn relink(page: &str) -> String {
    let mut parts = page.split("](");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (target, rest) = part.split_once(')').unwrap_or_default();
        let (file, anchor) = target.split_at(target.find('#').unwrap_or(target.len()));
        if let Some(module) = module_of(file) {
            text += &format!("](../{module}/index.html{anchor}){rest}");
        } else if let Some(start) = text.rfind('[').filter(|_| is_local_file(file)) {
            let image = usize::from(text[..start].ends_with('!'));
            text.replace_range(start - image..=start, "");
            text += rest;
        } else {
            text += &format!("]({part}");
        }
    }
    text
}

fn is_local_file(target: &str) -> bool {
    target.starts_with("../") || target.starts_with("images/")
}
