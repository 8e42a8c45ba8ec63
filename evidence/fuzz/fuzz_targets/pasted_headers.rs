//! Whatever reads as headers reads the same in every form that people paste.

#![no_main]

#[path = "../../../webhook-cli/src/signatures/pasted.rs"]
mod pasted;

libfuzzer_sys::fuzz_target!(|input: &[u8]| check(input));

fn check(input: &[u8]) {
    let headers = match pasted::parse(input) {
        Ok(headers) => headers,
        Err((line, _)) => {
            let breaks = input.iter().filter(|byte| b"\r\n".contains(byte)).count();
            return assert!((1..=breaks + 1).contains(&line));
        }
    };
    let lines = |before: &str, after: &str| {
        let line = |(name, value): &pasted::Header| {
            format!("{before}{}: {value}{after}", name.to_ascii_uppercase())
        };
        String::from_iter(headers.iter().map(line))
    };
    let windows = format!("\u{feff}POST /in HTTP/1.1\r\n{}\r\n", lines("", "\r\n"));
    let forms = [
        lines("", "\n").into_bytes(),
        lines("\t", " \n\n").into_bytes(),
        lines("< ", "\r").into_bytes(),
        format!("* Trying\n> POST / HTTP/2\n{}< a: b\nok", lines("> ", "\r\n")).into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.into_bytes(),
    ];
    for form in forms {
        assert_eq!(pasted::parse(&form).as_ref(), Ok(&headers), "{}", form.escape_ascii());
    }
}
