use std::time::Duration;

use webhook_core::{Message, Provider, Secret, Source};
use webhook_verify::{Encoding, Hash, HmacScheme, SecretEncoding, TimeUnit};

use crate::support::{Sent, URL, Vector, now, text};

fn from_toml(table: &str) -> Result<Provider, String> {
    let scheme: HmacScheme = toml::from_str(table).map_err(|error| error.to_string())?;
    scheme
        .provider("custom")
        .and_then(|provider| provider.build())
        .map_err(|error| error.to_string())
}

#[test]
fn a_table_can_describe_a_provider_of_the_catalogue() {
    let workos = from_toml(
        r#"
        signature_header = "WorkOS-Signature"
        signed_content = "{timestamp}.{body}"
        prefix = "v1="
        separator = ","
        timestamp_prefix = "t="
        time_unit = "milliseconds"
        id_pointer = "/id"
        "#,
    )
    .unwrap();
    assert_eq!(workos.coverage(), webhook_core::Coverage::ALL);
    for vector in Vector::all().iter().filter(|vector| vector.provider == "workos") {
        assert_eq!(vector.sent().result_with(&workos, &vector.secrets()), vector.expect);
    }
}

/// The digests are test case 2 of RFC 2202 and RFC 4231.
#[test]
fn each_hash_and_encoding_gives_the_published_digest() {
    let sha512 = "164b7a7bfcf819e2e395fbe73b56e0a387bd64222e831fd610270cd7ea2505549758bf75c05a994a6d034f65f8f0e6fdcaeab1a34d4a6b4b636e070a38bce737";
    let cases = [
        (
            Hash::Sha1,
            Encoding::Hex,
            SecretEncoding::Text,
            "Jefe",
            "effcdf6ae5eb2fa2d27416d5f184df9c259a7c79",
        ),
        (
            Hash::Sha1,
            Encoding::Base64,
            SecretEncoding::Hex,
            "4a656665",
            "7/zfauXrL6LSdBbV8YTfnCWafHk=",
        ),
        (
            Hash::Sha1,
            Encoding::Base64Url,
            SecretEncoding::Base64,
            "SmVmZQ==",
            "7_zfauXrL6LSdBbV8YTfnCWafHk",
        ),
        (Hash::Sha512, Encoding::Hex, SecretEncoding::Text, "Jefe", sha512),
    ];
    for (hash, encoding, secret_encoding, secret, digest) in cases {
        let scheme = HmacScheme::new("X-Mac", "what do {body}?").hash(hash).encoding(encoding);
        let provider =
            scheme.secret_encoding(secret_encoding).provider("p").unwrap().build().unwrap();
        let secrets = [Secret::new(secret)];
        let sent = Sent::signed_by(&provider, secrets[0].clone(), URL, b"ya want for nothing");
        assert_eq!(sent.header("X-Mac"), digest);
        assert_eq!(sent.result_with(&provider, &secrets), "ok");
        let last_changed =
            format!("{}0{}", &digest[..digest.len() - 3], &digest[digest.len() - 2..]);
        assert_eq!(
            sent.with("X-Mac", &last_changed).result_with(&provider, &secrets),
            "bad_signature"
        );
    }
}

#[test]
fn a_custom_sender_is_deduplicated_on_its_id_header() {
    let scheme = HmacScheme::new("X-Mac", "{id}:{timestamp}:{method}:{url}:{body}")
        .id_header("X-Kwill-Event-Id")
        .timestamp_header("X-Time")
        .time_unit(TimeUnit::Milliseconds)
        .type_pointer("/kind");
    let provider = scheme.provider("kwill").unwrap().build().unwrap();
    assert!(provider.signs_url() && provider.coverage().id());
    let source = Source::new("x", provider.verifier([Secret::new("s")]).unwrap()).unwrap();
    let envelope = |body: &str| {
        let sent = Sent::signed_by(&provider, Secret::new("s"), URL, body.as_bytes());
        sent.events(&source).remove(0).envelope
    };
    assert_eq!(envelope(r#"{"try":1}"#).key, envelope(r#"{"try":2}"#).key);
    assert_eq!(text(&envelope(r#"{"kind":"paid"}"#).event_type), Some("paid"));
}

#[test]
fn a_custom_sender_states_its_times_and_its_signed_time_is_recorded() {
    let with = |lines: &str| {
        let rule = "signature_header = 'X-Mac'\nsigned_content = '{timestamp}.{body}'";
        from_toml(&format!("{rule}\ntimestamp_header = 'X-Time'\n{lines}")).unwrap()
    };
    let kwill = with("deadline = '10s'\nretry_horizon = '32h 36m'");
    assert_eq!(kwill.deadline(), Duration::from_secs(10));
    assert_eq!(kwill.retry_horizon(), Some(Duration::from_mins(32 * 60 + 36)));
    assert_eq!(kwill.retention(), Duration::from_hours(30 * 24));
    assert_eq!(with("retry_horizon = '60d'").retention(), Duration::from_hours(90 * 24));

    let source = Source::new("x", kwill.verifier([Secret::new("s")]).unwrap()).unwrap();
    let event = Sent::signed_by(&kwill, Secret::new("s"), URL, b"{}").events(&source).remove(0);
    assert_eq!(event.envelope.event_time, Some(now()));
}

#[test]
fn a_signed_header_must_be_there_and_may_be_the_id() {
    let with_id = |name: &'static str| {
        let scheme = HmacScheme::new("X-Mac", "{header:X-Id}{body}").id_header(name);
        scheme.type_header("X-Type").provider("p").unwrap().build().unwrap()
    };
    let provider = with_id("x-id");
    assert!(provider.coverage().id() && !with_id("x-other").coverage().id());

    let plain = HmacScheme::new("X-Mac", "e1{body}").provider("p").unwrap().build().unwrap();
    let secrets = [Secret::new("s")];
    let sent = Sent::signed_by(&plain, secrets[0].clone(), URL, b"{}").with("X-Type", "paid");
    let result = |id| sent.clone().with("X-Id", id).result_with(&provider, &secrets);
    assert_eq!(["e1", "e2"].map(result), ["ok", "bad_signature"]);
    assert_eq!(sent.result_with(&provider, &secrets), "missing_header");
    let found = provider.inspect(&sent.request());
    assert_eq!(found.problems[0].to_string(), "X-Id is missing");
    assert_eq!(text(&found.event_type), Some("paid"));

    let unsigned = provider.signer(secrets).unwrap().sign(&Message::new("e1", now(), b"{}"));
    assert!(unsigned.unwrap_err().to_string().contains("X-Id"));
}

#[test]
fn a_description_that_cannot_work_names_the_key() {
    let cases = [
        ("{bdy}", "", "\"{bdy}\""),
        ("{body", "", "signed_content"),
        ("body", "", "{body}"),
        ("{id}{body}", "", "id_header"),
        ("{timestamp}{body}", "", "timestamp_header"),
        ("{body}", "timestamp_header = 'T'", "{timestamp}"),
        ("{timestamp}{body}", "timestamp_prefix = 't='", "separator"),
        ("{body}", "separator = ''", "separator"),
        ("{body}", "separator = ','\nprefix = 'v1,'", "separator"),
        ("{body}", "methods = ['HEAD']", "methods"),
        ("{body}", "numbered_headers = true", "ends in 1"),
        ("{body}", "batch_pointer = ''\nid_header = 'X-Id'", "id_pointer"),
        ("{body}", "hash = 'md5'", "sha256"),
        ("{body}", "prefx = 'a'", "prefx"),
        ("{body}", "id_pointer = 'id'", "JSON pointer"),
        ("{body}", "id_header = 'X-Mac'", "never stored"),
        ("{body}", "deadline = 10", "10s"),
        ("{body}", "retry_horizon = '0s'", "over zero"),
        ("{body}", "renewed_headers = ['X-Try']", "renewed_headers"),
        ("{header:A B}{body}", "", "header name"),
    ];
    for (content, more, named) in cases {
        let table = format!("signature_header = 'X-Mac'\nsigned_content = '{content}'\n{more}");
        let error = from_toml(&table).unwrap_err();
        assert!(error.contains(named), "{table}: {error}");
    }
}

#[test]
fn a_table_can_describe_batches_dates_and_other_methods() {
    let provider = from_toml(
        r#"
        signature_header = "X-Mac-1"
        numbered_headers = true
        signed_content = "{timestamp}{payload}"
        timestamp_header = "X-Time"
        time_unit = "rfc3339"
        batch_pointer = "/events"
        time_pointer = "/at"
        methods = ["put"]
        retry_horizon = "1h"
        refusals_are_final = true
        "#,
    )
    .unwrap();
    let source = Source::new("x", provider.verifier([Secret::new("s")]).unwrap()).unwrap();
    let sent =
        Sent::signed_by(&provider, Secret::new("s"), URL, br#"{"events":[{"at":1790000000},{}]}"#);
    assert_eq!(sent.header("X-Time"), "2026-09-21T14:13:20Z");
    let events = Sent { method: "PUT".into(), ..sent }.events(&source);
    assert_eq!(Vec::from_iter(events.iter().map(|it| it.envelope.event_time)), [Some(now()), None]);
    assert!(!provider.retries_refusals());
}
