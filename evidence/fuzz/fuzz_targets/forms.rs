//! A multipart form gives back the fields that were put in it, and no body makes a provider's own
//! readers or unsigned handshakes panic.

#![no_main]

mod sent;

use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Waker};

use sent::{Sent, now};
use webhook_core::{Field, Request, RequestId, Secret, Source};
use webhook_verify::providers;

const HEADERS: [(&str, &str); 1] = [("content-type", "multipart/form-data; boundary=b")];

static SOURCES: LazyLock<Vec<Source>> = LazyLock::new(|| {
    let names = ["braintree", "dropbox", "notion", "slack", "telegram", "twitch", "woocommerce"];
    let source = |name| {
        let verifier = providers::by_name(name).unwrap().verifier([secret()]).unwrap();
        Source::new("x", verifier).unwrap()
    };
    names.map(source).into()
});

fn secret() -> Secret {
    Secret::new("public:private")
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    check_multipart(input);
    SOURCES.iter().for_each(|source| receive(source, input));
});

fn check_multipart(input: &[u8]) {
    let read = |body: &[u8], name| Field::form(name).read(&Request::new(&HEADERS, body));
    read(input, "a");
    Field::form("a").read(&Request::new(&[("content-type", input)], input));
    // A sender chooses a boundary that starts no line of the content.
    let has_boundary = input.starts_with(b"--b") || input.windows(5).any(|it| it == b"\r\n--b");
    if input.is_empty() || has_boundary {
        return;
    }
    let head = |name| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
    let body = [head("a").as_bytes(), input, b"\r\n", head("z").as_bytes(), b"1\r\n--b--"].concat();
    assert_eq!(read(&body, "a").unwrap().as_bytes(), input);
    assert_eq!(read(&body, "z").unwrap().as_bytes(), b"1");
}

fn receive(source: &Source, input: &[u8]) {
    let is_taken = |request: Request<'_>| {
        let id = RequestId::new("r").unwrap();
        let polled = pin!(source.receive(&request, &id, now()))
            .poll(&mut Context::from_waker(Waker::noop()));
        matches!(polled, std::task::Poll::Ready(Ok(_)))
    };
    let signed = Sent::signed(source.provider(), secret(), input).unwrap();
    // Braintree signs a captured form's own payload, which need not be base64.
    assert!(is_taken(signed.request()) || source.provider().name() == "braintree");
    let (headers, target) = ([("accept", "*/*")], format!("?{}", String::from_utf8_lossy(input)));
    is_taken(Request::new(&headers, input));
    is_taken(Request::new(&headers, b"").with_method("GET").with_target(&target));
}
