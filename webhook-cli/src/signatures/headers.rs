//! The options that give a request's headers.

use std::path::PathBuf;

use bytesize::ByteSize;

use super::options::{self, Body};
use super::pasted::{Header, header, parse};
use crate::config::{AtKey, Invalid};

const LARGEST_FILE: ByteSize = ByteSize::mib(1);

#[derive(Debug, clap::Args)]
pub(super) struct Headers {
    /// A header; repeat it for several
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// A file of headers, one on each line, or - for standard input; `curl -v` output works too
    #[arg(long, value_name = "FILE")]
    headers: Option<PathBuf>,
}

impl Headers {
    /// Those of `-H` replace the file's of the same name.
    pub(super) fn read(&self, body: &Body) -> Result<Vec<Header>, Invalid> {
        let typed = self.header.iter().zip(1..);
        let typed = typed.map(|(line, number)| header(line).at(format_args!("-H number {number}")));
        let mut headers = typed.collect::<Result<Vec<_>, _>>()?;
        if let Some(path) = &self.headers {
            if options::is_standard_input(path) && body.is_standard_input() {
                return Err(Invalid::new("--headers", "standard input is taken by --body"));
            }
            let blame = |(line, cause)| Invalid::new(format!("--headers, line {line}"), cause);
            let mut saved =
                parse(&options::read("--headers", path, LARGEST_FILE)?).map_err(blame)?;
            saved.retain(|(name, _)| headers.iter().all(|(typed, _)| typed != name));
            headers.extend(saved);
        }
        Ok(headers)
    }
}
