use std::fmt;

/// Text that a sender chose, such as an event id: any bytes, kept exactly.
///
/// `Display` and `Debug` escape control characters and stop after 200 characters, so it is safe
/// to log.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Text {
    readable: Box<str>,
    exact_if_different: Option<Box<[u8]>>,
}

const SHOWN_CHARS: usize = 200;

impl Text {
    /// The text, with bytes that are not UTF-8 replaced by U+FFFD.
    pub fn as_str(&self) -> &str {
        &self.readable
    }

    /// The bytes as they were received.
    pub fn as_bytes(&self) -> &[u8] {
        self.exact_if_different.as_deref().unwrap_or(self.readable.as_bytes())
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        match String::from_utf8(bytes) {
            Ok(text) => text.into(),
            Err(invalid) => Self {
                readable: String::from_utf8_lossy(invalid.as_bytes()).into(),
                exact_if_different: Some(invalid.into_bytes().into()),
            },
        }
    }
}

impl From<&[u8]> for Text {
    fn from(bytes: &[u8]) -> Self {
        bytes.to_vec().into()
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self { readable: text.into(), exact_if_different: None }
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Ids are shown for every request, and nearly all of them need no escape.
        let is_plain = |b: u8| b.is_ascii_graphic() && !b"\"'\\".contains(&b);
        if self.readable.len() <= SHOWN_CHARS && self.readable.bytes().all(is_plain) {
            return f.write_str(&self.readable);
        }
        let mut chars = self.readable.chars();
        for c in chars.by_ref().take(SHOWN_CHARS) {
            write!(f, "{}", c.escape_debug())?;
        }
        if chars.next().is_some() { f.write_str("…") } else { Ok(()) }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{self}\"")
    }
}
