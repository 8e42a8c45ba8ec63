//! What serde_json makes of a document, where JSON gives it only one meaning.

use serde_json::Value;

/// `None` for a document that is invalid or repeats a name in an object.
pub fn tree(json: &[u8]) -> Option<Value> {
    // serde_json gives this name a meaning of its own.
    if String::from_utf8_lossy(json).contains("$serde_json::private") {
        return None;
    }
    let tree: Value = serde_json::from_slice(json).ok()?;
    (members(json) == members(tree.to_string().as_bytes())).then_some(tree)
}

/// Counts the colons outside strings.
fn members(json: &[u8]) -> usize {
    let (mut bytes, mut in_string, mut count) = (json.iter(), false, 0);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
