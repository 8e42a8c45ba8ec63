//! Reads headers as people paste them. An error never quotes a line, which may hold a credential.

use std::path::PathBuf;

use axum::http::HeaderName;
use bytesize::ByteSize;

use super::options::{self, Body};
use crate::config::{AtKey, Invalid};

const LARGEST_FILE: ByteSize = ByteSize::mib(1);

pub(super) type Header = (String, String);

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
    /// Those of `-H` come first, and so override the file's.
    pub(super) fn read(&self, body: &Body) -> Result<Vec<Header>, Invalid> {
        let typed = self.header.iter().zip(1..);
        let typed = typed.map(|(line, number)| header(line).at(format_args!("-H number {number}")));
        let mut headers = typed.collect::<Result<Vec<_>, _>>()?;
        if let Some(path) = &self.headers {
            if options::is_standard_input(path) && body.is_standard_input() {
                return Err(Invalid::new("--headers", "standard input is taken by --body"));
            }
            headers.extend(parse(&options::read("--headers", path, LARGEST_FILE)?)?);
        }
        Ok(headers)
    }
}

fn parse(bytes: &[u8]) -> Result<Vec<Header>, Invalid> {
    let text = encoding_rs::UTF_8.decode(bytes).0.replace("\r\n", "\n");
    let lines = Vec::from_iter(text.split(['\n', '\r']).map(trim));
    // In a whole `curl -v` transcript, the `<` lines are the answer's.
    let has_request = lines.iter().any(|line| line.starts_with("> "));
    let wanted =
        lines.into_iter().zip(1..).filter(|(line, _)| !(has_request && line.starts_with('<')));
    wanted
        .map(|(line, number)| (trim(line.strip_prefix(['>', '<']).unwrap_or(line)), number))
        .filter(|(line, _)| !is_noise(line))
        .map(|(line, number)| header(line).at(format_args!("--headers, line {number}")))
        .collect()
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// A blank line, a request or status line, an HTTP/2 pseudo-header, or one of curl's remarks.
fn is_noise(line: &str) -> bool {
    let is_start_line = match Vec::from_iter(line.split_whitespace())[..] {
        [first, ..] if first.starts_with("HTTP/") => true,
        [method, target] | [method, target, _] => {
            method.bytes().all(|byte| byte.is_ascii_alphabetic())
                && target.contains('/')
                && !target.starts_with(':')
        }
        _ => false,
    };
    let marks = ["* ", "{ [", "} [", ":method", ":path", ":scheme", ":authority", ":status"];
    matches!(line, "" | "*") || is_start_line || marks.iter().any(|mark| line.starts_with(mark))
}

fn header(line: &str) -> Result<Header, &'static str> {
    if line.contains(['\0', char::REPLACEMENT_CHARACTER]) {
        return Err("not UTF-8 text; save it as UTF-8");
    }
    if line.starts_with(['{', '[']) {
        return Err(
            "this looks like JSON; write headers as `Name: value`, and give a body with --body",
        );
    }
    let (name, value) =
        line.split_once(':').ok_or("no colon; write a header as `Name: value`, on one line")?;
    let name: HeaderName =
        trim(name).parse().map_err(|_| "what stands before the colon is not a header's name")?;
    Ok((name.to_string(), trim(value).to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pasted_headers_read_like_clean_ones() {
        let clean = "X-One: a: b\nX-Two: /é\n";
        let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let pasted = [
            clean,
            "\u{feff}x-one: a: b\r\nX-TWO: /é",
            "X-One: a: b\rX-Two: /é\r",
            "\n\n  X-One : a: b \t\n\n\tX-Two:\u{a0}/é\n\n",
            "POST /in/x?t=12:00 HTTP/1.1\r\nX-One:a: b\r\nX-Two : /é\r\n\r\n",
            "POST https://example.test/in/x\nX-One: a: b\nX-Two: /é",
            ":method: POST\n:path: /in/x\nX-One: a: b\nX-Two: /é",
            "< HTTP/2 200\n< X-One: a: b\n< X-Two: /é\n<\n",
            "*   Trying 127.0.0.1:80...\n> POST / HTTP/1.1\r\n> X-One: a: b\r\n> X-Two: /é\r\n> \r\n\
             } [2 bytes data]\n< HTTP/1.1 401 Unauthorized\n< X-Three: c\n",
        ];
        let expected = [("x-one".to_owned(), "a: b".to_owned()), ("x-two".into(), "/é".into())];
        for bytes in pasted.map(Vec::from).into_iter().chain([utf16]) {
            assert_eq!(parse(&bytes).unwrap(), expected, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn a_line_that_cannot_be_read_is_named_and_not_quoted() {
        let cases: [(&[u8], _); 4] = [
            (b"A: b\r\n\r\ntulip", "line 3: no colon"),
            (b"A: b\nthe tulip: c", "line 2: what stands before"),
            (b"A: b\n\n{\"tulip\":1}", "line 3: this looks like JSON"),
            (b"A: tulip\xff", "line 1: not UTF-8"),
        ];
        for (bytes, expected) in cases {
            let error = parse(bytes).unwrap_err().to_string();
            assert!(error.contains(expected) && !error.contains("tulip"), "{error}");
        }
    }
}
