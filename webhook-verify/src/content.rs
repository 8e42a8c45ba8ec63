//! The text that a scheme signs, described by a template such as `{timestamp}.{body}`.

use webhook_core::{ConfigError, Message, Request, SignError, VerifyError};

use crate::mac::Sink;

const NO_HEADERS: [(&str, &str); 0] = [];

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Id,
    Timestamp,
    Body,
    Method,
    Url,
    Header(String),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Content(pub(crate) Vec<Part>);

/// What fills a [`Content`] for one request.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) id: &'a [u8],
    pub(crate) timestamp: &'a [u8],
}

impl Content {
    pub(crate) fn parse(template: &str) -> Result<Self, ConfigError> {
        let text = |text: &str| (!text.is_empty()).then(|| Part::Text(text.to_owned()));
        let mut pieces = template.split('{');
        let mut parts = Vec::from_iter(pieces.next().and_then(text));
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or_default();
            parts.push(match (name, name.strip_prefix("header:")) {
                ("id", _) => Part::Id,
                ("timestamp", _) => Part::Timestamp,
                ("body", _) => Part::Body,
                ("method", _) => Part::Method,
                ("url", _) => Part::Url,
                (_, Some(header)) => Part::Header(header.trim().to_owned()),
                _ => {
                    return Err(ConfigError::new(format!(
                        "signed_content has the unknown part {:?}; the parts are {{id}}, \
                         {{timestamp}}, {{body}}, {{method}}, {{url}} and {{header:Name}}",
                        format!("{{{piece}")
                    )));
                }
            });
            parts.extend(text(rest));
        }
        Ok(Self(parts))
    }

    pub(crate) fn has(&self, part: &Part) -> bool {
        self.0.contains(part)
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter_map(|part| if let Part::Header(name) = part { Some(name) } else { None })
    }

    /// Fails if the request lacks a part that only the template names.
    pub(crate) fn require(&self, request: &Request<'_>) -> Result<(), VerifyError> {
        if let Some(name) = self.headers().find(|name| request.header(name).is_none()) {
            return Err(VerifyError::MissingHeader(name.clone().into()));
        }
        if request.public_url().is_none() && self.has(&Part::Url) {
            return Err(VerifyError::MissingHeader("public_url".into()));
        }
        Ok(())
    }

    pub(crate) fn values_of<'a>(
        &self,
        message: &Message<'a>,
        timestamp: &'a str,
    ) -> Result<Values<'a>, SignError> {
        if let Some(name) = self.headers().next() {
            return Err(SignError::new(format!("a message has no value for the header {name}")));
        }
        let mut request = Request::new(&NO_HEADERS, message.body);
        if self.has(&Part::Url) {
            let url = message.url.ok_or_else(|| SignError::new("this provider signs the URL"))?;
            request = request.with_public_url(url);
        }
        Ok(Values { request, id: message.id.as_bytes(), timestamp: timestamp.as_bytes() })
    }

    pub(crate) fn write(&self, values: &Values<'_>, sink: Sink<'_>) {
        let request = &values.request;
        for part in &self.0 {
            match part {
                Part::Text(text) => sink(text.as_bytes()),
                Part::Id => sink(values.id),
                Part::Timestamp => sink(values.timestamp),
                Part::Body => sink(request.body()),
                Part::Method => sink(request.method().as_bytes()),
                Part::Url => url_pieces(request).into_iter().for_each(|text| sink(text.as_bytes())),
                Part::Header(name) => sink(request.header(name).unwrap_or_default()),
            }
        }
    }
}

/// The public URL, and the query as it arrived.
pub(crate) fn url_pieces<'a>(request: &Request<'a>) -> [&'a str; 3] {
    let (mark, query) = request.query().map(|query| ("?", query)).unwrap_or_default();
    [request.public_url().unwrap_or_default(), mark, query]
}
