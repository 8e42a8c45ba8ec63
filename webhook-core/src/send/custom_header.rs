use crate::verify::headers::header_name;
use crate::{ConfigError, Secret};

/// A header that an endpoint's owner adds to every call. Its value is treated as a secret.
#[derive(Debug, Clone)]
pub struct CustomHeader {
    name: String,
    value: Secret,
}

impl CustomHeader {
    const LONGEST_NAME: usize = 128;
    const LONGEST_VALUE: usize = 4096;
    /// Headers that sign, describe or frame the request.
    const RESERVED: [&str; 16] = [
        "webhook-id",
        "webhook-timestamp",
        "webhook-signature",
        "webhook-event-type",
        "content-type",
        "content-length",
        "content-encoding",
        "transfer-encoding",
        "host",
        "connection",
        "keep-alive",
        "proxy-connection",
        "expect",
        "te",
        "trailer",
        "upgrade",
    ];

    /// Checks the name and the value. The value is printable ASCII, at most 4 KiB.
    pub fn new(name: &str, value: &str) -> Result<Self, ConfigError> {
        let name = Self::check_name(name)?;
        let refuse = |cause| Err(ConfigError::new(format!("the value of header {name} {cause}")));
        if value.contains(['\r', '\n']) {
            return refuse("has a line break");
        } else if !value.bytes().all(|b| b == b'\t' || (b' '..=b'~').contains(&b)) {
            return refuse("must be printable ASCII");
        } else if value.len() > Self::LONGEST_VALUE {
            return refuse("is over 4 KiB");
        }
        Ok(Self { name, value: Secret::new(value) })
    }

    /// A header that was checked when it was saved. It is not judged again, so that a stricter
    /// rule cannot make a stored endpoint unreadable.
    pub fn from_stored(name: String, value: &str) -> Self {
        Self { name, value: Secret::new(value) }
    }

    /// Puts a name in lower case, unless it is invalid or the request needs that header itself.
    pub fn check_name(name: &str) -> Result<String, ConfigError> {
        if name.len() > Self::LONGEST_NAME {
            return Err(ConfigError::new("a header's name is at most 128 bytes"));
        }
        let name = header_name(name)?;
        if Self::RESERVED.contains(&&*name) {
            return Err(ConfigError::new(format!("the header {name} is set by the sender")));
        }
        Ok(name)
    }

    /// The name, in lower case.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The value.
    pub fn value(&self) -> &Secret {
        &self.value
    }
}
