use webhook_core::{
    BoxError, Field, Request, Secret, SecretLookup, Source, Tenant, TenantSecrets, async_trait,
};

use crate::support::{PROOF, SECRET, arrival, provider, receive, source, source_of};

#[test]
fn screening_goes_from_method_to_media_type_to_size() {
    let source = source_of(provider().media_types(&["application/json"])).max_body(4);
    let png = ("content-type", "image/png");
    let cases: [(_, &[_], _, _); 10] = [
        ("POST", &[], "1234", None),
        ("POST", &[("Content-Type", "Application/JSON; charset=utf-8")], "", None),
        ("POST", &[("content-type", ""), ("content-encoding", "Identity")], "", None),
        ("GET", &[png], "12345", Some(405)),
        ("POST", &[png], "12345", Some(415)),
        ("POST", &[("content-type", "application/jsonp")], "", Some(415)),
        ("POST", &[("content-encoding", "gzip")], "12345", Some(415)),
        ("POST", &[], "12345", Some(413)),
        ("POST", &[("content-length", "5")], "", Some(413)),
        ("POST", &[("content-length", "1")], "12345", Some(413)),
    ];
    for (method, headers, body, status) in cases {
        let headers = headers.to_vec();
        let request = Request::new(&headers, body.as_bytes()).with_method(method);
        assert_eq!(
            source.screen(&request).err().map(|refusal| refusal.status()),
            status,
            "{headers:?}"
        );
        assert_eq!(receive(&source, &request, 1000).unwrap_err().status(), status.unwrap_or(401));
    }
}

struct ByPath;

#[async_trait]
impl SecretLookup for ByPath {
    async fn lookup(&self, request: &Request<'_>) -> Result<Option<TenantSecrets>, BoxError> {
        let (tenant, secret) = match request.path() {
            "/acme" => ("acme", SECRET),
            "/zenith" => ("zenith", "other"),
            "/blank" => ("blank", " "),
            "/down" => return Err("the database is down".into()),
            _ => return Ok(None),
        };
        Ok(Some(TenantSecrets::new(Tenant::new(tenant)?, [Secret::new(secret)])))
    }
}

#[test]
fn a_lookup_names_the_tenant_and_its_failure_asks_for_a_retry() {
    let source = Source::with_lookup("crm", provider().build().unwrap(), ByPath).unwrap();
    let post = |path, proof| {
        let headers = [("x-proof", proof)];
        let result =
            receive(&source, &Request::new(&headers, b"{\"id\":1}").with_target(path), 1000);
        result.map(|event| event.envelope).map_err(|refusal| refusal.status())
    };
    let (acme, zenith) = (post("/acme?a=1", SECRET).unwrap(), post("/zenith", "other").unwrap());
    assert_eq!([acme.tenant.as_str(), zenith.tenant.as_str()], ["acme", "zenith"]);
    assert_ne!(acme.key, zenith.key);
    let statuses =
        ["/zenith", "/nobody", "/down", "/blank"].map(|path| post(path, SECRET).unwrap_err());
    assert_eq!(statuses, [401, 401, 503, 503]);
}

#[test]
fn no_source_takes_the_name_of_the_notices_but_a_handler_can() {
    let provider = provider().build().unwrap();
    let fixed = Source::new("_notices", provider.verifier([Secret::new(SECRET)]).unwrap());
    for refused in [fixed, Source::with_lookup("_notices", provider, ByPath)] {
        assert!(refused.unwrap_err().to_string().contains("reserved"));
    }
    assert!(webhook_core::SourceName::new("_notices").is_ok());
}

#[test]
fn an_id_header_comes_before_the_providers_id_and_key() {
    for provider in [provider(), provider().key_parts([Field::json("/id")])] {
        let source = source_of(provider).id_header("X-Event").unwrap();
        let envelope = |header, id: u8| {
            arrival(&source, &[("x-event", header)], format!("{{\"id\":{id}}}")).envelope
        };
        assert_eq!(envelope("a", 1).key, envelope("a", 2).key);
        assert_ne!(envelope("a", 1).key, envelope("b", 1).key);
        assert_ne!(envelope("", 1).key, envelope("", 2).key);
        assert_eq!(
            [envelope("a", 1).event_id, envelope("", 1).event_id],
            [Some("a".into()), Some("1".into())]
        );
    }
}

#[test]
fn only_listed_headers_are_kept() {
    let source = source_of(provider().keep_headers(&["X-Shop"]))
        .keep_headers(["X-Region", "x-shop"])
        .unwrap();
    let sent = [("X-SHOP", "a"), ("x-region", "b\nx-forged:c"), ("cookie", "d"), ("x-other", "e")];
    let kept = arrival(&source, &sent, "").envelope.headers;
    assert_eq!(Vec::from_iter(kept.iter()), [("x-shop", &b"a"[..]), ("x-region", b"b x-forged:c")]);
}

#[test]
fn a_source_files_its_events_under_its_tenant() {
    let acme = Tenant::new("acme").unwrap();
    assert_eq!(arrival(&source().tenant(acme.clone()), &[], "").envelope.tenant, acme);
}

#[test]
fn a_signed_url_must_be_known_and_only_a_signed_query_is_kept() {
    let url = "https://h.test/in?public=1";
    let bare = source_of(provider().signs_url());
    assert!(bare.validate().unwrap_err().to_string().contains("source crm needs public_url"));
    let signed = bare.public_url(url).unwrap();
    assert_eq!([signed.validate(), source().validate()], [Ok(()), Ok(())]);

    let query = |source: &Source, target| {
        let request = Request::new(&PROOF, b"").with_target(target);
        receive(source, &request, 1000).unwrap().envelope.query
    };
    assert_eq!(query(&signed, "/?a=1"), Some("a=1".into()));
    assert_eq!(query(&signed, "/"), Some("public=1".into()));
    assert_eq!([query(&signed, "/?"), query(&source(), "/?a=1")], [None, None]);
}

#[test]
fn a_setting_that_cannot_work_is_refused() {
    for name in ["Authorization", "Cookie", "X-PROOF", "X-Region:", ""] {
        assert!(
            source().keep_headers([name]).is_err() && source().id_header(name).is_err(),
            "{name}"
        );
        assert!(provider().keep_headers(&[name]).build().is_err(), "{name}");
    }
    for pointer in ["id", "", "/a~2"] {
        assert!(source().key_from([Field::json(pointer)]).is_err(), "{pointer}");
    }
    for url in ["example.com/in", "/in/crm", "https://", "https:///in", "ftp://a/", "https://a/b c"]
    {
        assert!(source().public_url(url).unwrap_err().to_string().contains("public_url"), "{url}");
    }
    assert!(source().public_url(" https://example.com/in?a=1\n").is_ok());
}
