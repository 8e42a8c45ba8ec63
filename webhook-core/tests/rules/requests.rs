use webhook_core::{Bytes, KeptHeaders, Request};

use crate::support::{PROOF, receive, source};

#[test]
fn the_query_that_arrived_comes_before_that_of_the_public_url() {
    let url = "https://h.test/in?public=1#top";
    let plain = Request::new(&PROOF, b"").with_public_url(url);
    assert_eq!((plain.public_url(), plain.query()), (Some("https://h.test/in"), Some("public=1")));
    let proxied = Request::new(&PROOF, b"").with_target("/x?a=b?c").with_public_url(url);
    assert_eq!((proxied.path(), proxied.query()), ("/x", Some("a=b?c")));
}

#[test]
fn an_event_shares_a_shared_body_until_it_is_replaced() {
    let body = Bytes::from(b"first".to_vec());
    let request = Request::shared(&PROOF, &body);
    let payload = |request| receive(&source(), &request, 1000).unwrap().payload;
    assert_eq!(payload(request).as_ptr(), body.as_ptr());
    assert_eq!(payload(request.with_body(b"second")), "second");
}

#[test]
fn kept_headers_come_back_from_a_store() {
    let mut kept = KeptHeaders::default();
    kept.insert("X-Shop", b"a:b").unwrap();
    kept.insert("x-bytes", b"\xff").unwrap();
    assert!(kept.insert("x:y", b"").is_err());
    assert_eq!(kept.as_bytes(), b"x-shop:a:b\nx-bytes:\xff\n");

    let restored = KeptHeaders::from_stored(kept.as_bytes().to_vec());
    assert_eq!([restored.get("x-SHOP"), restored.get("x-other")], [Some(&b"a:b"[..]), None]);
}
