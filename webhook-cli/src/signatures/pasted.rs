//! Reads headers as people paste them. An error never quotes a line, which may hold a credential.

use http::HeaderName;

const METHODS: [&str; 7] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

/// A name in lower case, and its value.
pub(super) type Header = (String, String);

/// Fails with the number of the line that cannot be read, and the cause.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Header>, (usize, &'static str)> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    // Beside LF, editors count no line for a lone CR, such as those of curl's progress meter.
    let numbered = text.split(if text.contains('\n') { '\n' } else { '\r' }).zip(1..);
    let lines = Vec::from_iter(
        numbered.flat_map(|(line, number)| line.split('\r').map(move |line| (trim(line), number))),
    );
    let has = |mark: &str| lines.iter().any(|(line, _)| line.starts_with(mark));
    let is_wanted: fn(&str) -> bool = match (has("* "), has("> "), has("< ")) {
        // A whole `curl -v` transcript also has a progress meter, notes and the answer's body.
        (true, true, _) => |line| line.starts_with('>'),
        (true, false, true) => |line| line.starts_with('<'),
        (false, true, _) => |line| !line.starts_with('<'),
        _ => |_| true,
    };
    (lines.into_iter().filter(|(line, _)| is_wanted(line)))
        .map(|(line, number)| (trim(line.strip_prefix(['>', '<']).unwrap_or(line)), number))
        .filter(|(line, _)| !is_noise(line))
        .map(|(line, number)| header(line).map_err(|cause| (number, cause)))
        .collect()
}

fn trim(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')
}

/// A blank line, a request or status line, an HTTP/2 pseudo-header, or one of curl's remarks.
fn is_noise(line: &str) -> bool {
    let is_start_line = match Vec::from_iter(line.split_whitespace())[..] {
        [first, ..] if first.starts_with("HTTP/") => true,
        [method, _] | [method, _, _] => {
            METHODS.iter().any(|known| known.eq_ignore_ascii_case(method))
        }
        _ => false,
    };
    let marks = ["* ", "{ [", "} [", ":method", ":path", ":scheme", ":authority", ":status"];
    matches!(line, "" | "*") || is_start_line || marks.iter().any(|mark| line.starts_with(mark))
}

pub(super) fn header(line: &str) -> Result<Header, &'static str> {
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
            "Note: Unnecessary use of -X\n  % Total    % Received\n\r  0  0 --:--:--  0*   Trying\n\
             * Connected\n> POST / HTTP/1.1\r\n> X-One: a: b\r\n> X-Two: /é\r\n> \r\n\
             < HTTP/1.1 401\r\n\r100  2 --:--:--\n{\"error\":1}",
        ];
        let expected = [("x-one".to_owned(), "a: b".to_owned()), ("x-two".into(), "/é".into())];
        for bytes in pasted.map(Vec::from).into_iter().chain([utf16]) {
            assert_eq!(parse(&bytes).unwrap(), expected, "{}", bytes.escape_ascii());
        }
    }

    #[test]
    fn a_line_that_cannot_be_read_is_named_and_not_quoted() {
        let cases: [(&[u8], _); 6] = [
            (b"A: b\r\n\r\ntulip", "line 3: no colon"),
            (b"A: b\nthe tulip: c", "line 2: what stands before"),
            (b"A: b\n\n{\"tulip\":1}", "line 3: this looks like JSON"),
            (b"A: b\r\r\ntulip", "line 2: no colon"),
            (b"Signature tulip/42=", "line 1: no colon"),
            (b"A: tulip\xff", "line 1: not UTF-8"),
        ];
        for (bytes, expected) in cases {
            let (number, cause) = parse(bytes).unwrap_err();
            let error = format!("line {number}: {cause}");
            assert!(error.contains(expected) && !error.contains("tulip"), "{error}");
        }
    }
}
