//! Finds a field in a `multipart/form-data` body (RFC 7578), in one pass and without copying.

use memchr::memmem;

use crate::receive::payload::media_type;

/// RFC 2046 allows no longer one.
const LONGEST_BOUNDARY: usize = 70;

/// The content of the first part that has this name and is not a file.
pub(super) fn field<'a>(content_type: &[u8], body: &'a [u8], name: &str) -> Option<&'a [u8]> {
    if !media_type(content_type).eq_ignore_ascii_case(b"multipart/form-data") {
        return None;
    }
    let boundary = parameter(content_type, "boundary").filter(|it| it.len() <= LONGEST_BOUNDARY)?;
    let delimiter = [b"\r\n--", boundary].concat();
    // The line break belongs to the delimiter, and the body's first may lack it.
    let mut start = body.starts_with(&delimiter[2..]).then_some(delimiter.len() - 2);
    memmem::find_iter(body, &delimiter).find_map(|end| {
        let part = body.get(start.replace(end + delimiter.len())?..end)?;
        content_if_named(part, name)
    })
}

fn content_if_named<'a>(part: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let (head, rest) = part.split_at(memmem::find(part, b"\r\n\r\n")?);
    let disposition = head.split(|&byte| byte == b'\n').find_map(|line| {
        let (header, value) = line.split_at_checked("content-disposition:".len())?;
        header.eq_ignore_ascii_case(b"content-disposition:").then_some(value)
    })?;
    let is_wanted = parameter(disposition, "name")? == name.as_bytes();
    (is_wanted && parameter(disposition, "filename").is_none()).then_some(&rest[4..])
}

/// A parameter of a header, without its quotes.
fn parameter<'a>(header: &'a [u8], name: &str) -> Option<&'a [u8]> {
    header.split(|&byte| byte == b';').skip(1).find_map(|pair| {
        let (found, value) = pair.trim_ascii().split_at_checked(name.len())?;
        let value =
            value.strip_prefix(b"=").filter(|_| found.eq_ignore_ascii_case(name.as_bytes()))?;
        Some(value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(value))
    })
}
