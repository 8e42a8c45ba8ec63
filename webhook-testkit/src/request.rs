use std::fmt;
use std::time::SystemTime;

use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Uri};
use http_body_util::Full;
use webhook_core::{Bytes, Message, Request, SignError, Signer};

use crate::unique_number;

/// Builds a request as a provider would send it. A URL or header that is not allowed panics.
#[derive(Clone)]
#[must_use]
pub struct TestRequest {
    id: String,
    time: SystemTime,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
}

impl TestRequest {
    /// A `POST` of this JSON to `/`, with a new id, to be signed at the present time.
    pub fn new(body: impl Into<Bytes>) -> Self {
        Self {
            id: format!("msg_{}", unique_number()),
            time: SystemTime::now(),
            uri: Uri::default(),
            headers: HeaderMap::new(),
            body: body.into(),
        }
    }

    /// Sets the event's id, for providers that send it in a header.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Sets the time that is signed.
    pub fn time(self, time: SystemTime) -> Self {
        Self { time, ..self }
    }

    /// Sets the path and query, or the full URL for a provider that signs it.
    pub fn url(self, url: &str) -> Self {
        Self { uri: url.parse().expect("a valid URL or path"), ..self }
    }

    /// Sets a header. It replaces any of that name, even one that the signer makes.
    pub fn header(mut self, name: &str, value: impl AsRef<[u8]>) -> Self {
        let name = HeaderName::try_from(name).expect("a valid header name");
        self.headers.insert(name, value.as_ref().try_into().expect("a valid header value"));
        self
    }

    /// Signs it. [`Provider::signer`](webhook_core::Provider::signer) makes a signer.
    pub fn sign(&self, signer: &dyn Signer) -> Result<SignedRequest, SignError> {
        let url = self.uri.scheme().map(|_| self.uri.to_string());
        let mut message = Message::new(&self.id, self.time, &self.body);
        message.url = url.as_deref();
        let signed = signer.sign(&message)?;

        let mut headers = HeaderMap::new();
        for (name, value) in signed.headers {
            let unfit =
                || SignError::new(format!("the signer's header {name:?} is not valid HTTP"));
            let value = HeaderValue::try_from(value).map_err(|_| unfit())?;
            headers.append(HeaderName::try_from(&name).map_err(|_| unfit())?, value);
        }
        headers.extend(self.headers.clone());
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        let body = signed.body.map_or_else(|| self.body.clone(), Bytes::from);
        Ok(SignedRequest { uri: self.uri.clone(), url, headers, body })
    }
}

impl fmt::Debug for TestRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TestRequest").field("id", &self.id).finish_non_exhaustive()
    }
}

/// A request with its signature. Send it twice to make a duplicate.
#[derive(Clone)]
pub struct SignedRequest {
    uri: Uri,
    url: Option<String>,
    headers: HeaderMap,
    body: Bytes,
}

impl SignedRequest {
    /// The headers, the signature's included.
    pub fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    /// The body to send.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The view that a verifier or a source takes.
    pub fn request(&self) -> Request<'_> {
        let target = self.uri.path_and_query().map_or("/", |target| target.as_str());
        let request = Request::shared(&self.headers, &self.body).with_target(target);
        self.url.as_deref().map_or(request, |url| request.with_public_url(url))
    }

    /// The request for a tower service, such as an axum router.
    pub fn to_http(&self) -> http::Request<Full<Bytes>> {
        let mut request = http::Request::new(Full::new(self.body.clone()));
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = self.uri.clone();
        *request.headers_mut() = self.headers.clone();
        request
    }
}

impl fmt::Debug for SignedRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SignedRequest").field("body_len", &self.body.len()).finish_non_exhaustive()
    }
}
