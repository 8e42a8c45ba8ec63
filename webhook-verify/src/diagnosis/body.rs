//! What editors, shells and frameworks do to a body.

use std::fmt::Write;

use serde::de::IgnoredAny;
use webhook_core::Verifier;

use super::{Case, Hint, Mistake};

const MARK: &[u8] = "\u{feff}".as_bytes();
const TAILS: [&[u8]; 3] = [b"", b"\n", b"\r\n"];

pub(super) fn diagnose(case: &Case<'_>, verifier: &Verifier) -> Option<Hint> {
    let body = case.request.body();
    let fits = |signed: &[u8]| case.matches(verifier, &case.request.with_body(signed));
    let fits_with_a_tail =
        |signed: &[u8]| TAILS.iter().any(|tail| fits(&[signed.trim_ascii_end(), tail].concat()));
    let unix = with_line_ending(body, b"\n");
    let windows = with_line_ending(body, b"\r\n");
    let without_mark = body.strip_prefix(MARK);

    let (mistake, text) = if TAILS[1..].iter().filter_map(|tail| body.strip_suffix(*tail)).any(fits)
    {
        (Mistake::Newline, "a newline was added to the end of the body after it was signed")
    } else if TAILS[1..].iter().any(|tail| fits(&[body, tail].concat())) {
        (Mistake::Newline, "a newline was removed from the end of the body after it was signed")
    } else if fits(body.trim_ascii()) {
        (Mistake::Newline, "newlines or spaces were added around the body after it was signed")
    } else if fits(&unix) || fits_with_a_tail(&unix) {
        (Mistake::LineEndings, "the body's line endings were changed from LF to CRLF")
    } else if fits(&windows) || fits_with_a_tail(&windows) {
        (Mistake::LineEndings, "the body's line endings were changed from CRLF to LF")
    } else if without_mark.is_some_and(fits_with_a_tail) {
        (Mistake::ByteOrderMark, "a byte order mark (BOM) was added to the start of the body")
    } else if fits(&[MARK, body].concat()) {
        (Mistake::ByteOrderMark, "a byte order mark (BOM) was removed from the start of the body")
    } else if spellings(without_mark.unwrap_or(body)).any(|json| fits_with_a_tail(json.as_bytes()))
    {
        let text = "the JSON was re-serialised after it was signed; check the raw bytes, before any parser";
        (Mistake::Reserialised, text)
    } else {
        return None;
    };
    Some(Hint::new(mistake, text))
}

fn with_line_ending(body: &[u8], ending: &[u8]) -> Vec<u8> {
    let lines = body.split(|&byte| byte == b'\n');
    Vec::from_iter(lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line))).join(ending)
}

/// How a JSON library lays out its output.
#[derive(Clone, Copy)]
struct Style {
    comma: &'static str,
    colon: &'static str,
    indent: Option<&'static str>,
}

const STYLES: [Style; 5] = [
    Style { comma: ",", colon: ":", indent: None },
    Style { comma: ", ", colon: ": ", indent: None },
    Style { comma: ",", colon: ": ", indent: Some("  ") },
    Style { comma: ",", colon: ": ", indent: Some("    ") },
    Style { comma: ",", colon: ": ", indent: Some("\t") },
];

/// Which characters a library escapes without need; `None` leaves strings as they are.
type Escapes = Option<fn(char) -> bool>;

const ESCAPES: [Escapes; 6] = [
    None,
    Some(|_| false),
    Some(|c| !c.is_ascii()),
    Some(|c| c == '/'),
    Some(|c| c == '/' || !c.is_ascii()),
    Some(|c| "<>&".contains(c)),
];

/// Indenting deeper than this would multiply the body's size.
const DEEPEST_INDENT: usize = 32;

/// The same JSON as the usual libraries would write it. Members keep their order and numbers
/// their spelling, which a parsed tree would lose.
fn spellings(body: &[u8]) -> impl Iterator<Item = String> {
    let json = std::str::from_utf8(body).ok();
    let json = json.filter(|json| serde_json::from_str::<IgnoredAny>(json).is_ok());
    let choices = STYLES.into_iter().flat_map(|style| ESCAPES.map(|escapes| (style, escapes)));
    choices.filter_map(move |(style, escapes)| respell(json?, style, escapes))
}

/// It gives up on a spelling that is far longer than the body, since a stranger can choose the body.
fn respell(json: &str, style: Style, escapes: Escapes) -> Option<String> {
    let (mut out, mut depth, mut previous) = (String::new(), 0_usize, "");
    for token in tokens(json) {
        let (opened, closes) = (matches!(previous, "{" | "["), matches!(token, "}" | "]"));
        depth = depth + usize::from(opened) - usize::from(closes);
        if let Some(indent) = style.indent.filter(|_| opened != closes || previous == ",") {
            out.push('\n');
            out.push_str(&indent.repeat(depth.min(DEEPEST_INDENT)));
        }
        match (token, escapes) {
            (",", _) => out.push_str(style.comma),
            (":", _) => out.push_str(style.colon),
            (_, Some(escapes)) if token.starts_with('"') => write_string(token, escapes, &mut out),
            _ => out.push_str(token),
        }
        previous = token;
        if out.len() > 4 * json.len() + 4096 {
            return None;
        }
    }
    Some(out)
}

/// Cuts valid JSON into its strings and its single other characters, without white space.
fn tokens(mut json: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        json = json.trim_ascii_start();
        let mut len = 1;
        if json.starts_with('"') {
            let mut string = serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>();
            string.next()?.ok()?;
            len = string.byte_offset();
        }
        let token;
        (token, json) = json.split_at_checked(len)?;
        Some(token)
    })
}

fn write_string(token: &str, escapes: fn(char) -> bool, out: &mut String) {
    let plain = serde_json::from_str::<String>(token).and_then(|text| serde_json::to_string(&text));
    for c in plain.as_deref().unwrap_or(token).chars() {
        match c {
            '/' if escapes(c) => out.push_str("\\/"),
            _ if escapes(c) => {
                for unit in c.encode_utf16(&mut [0; 2]) {
                    let _infallible = write!(out, "\\u{unit:04x}");
                }
            }
            _ => out.push(c),
        }
    }
}
