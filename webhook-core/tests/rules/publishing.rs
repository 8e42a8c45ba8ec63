use webhook_core::{ConfigError, EventId, Key, NewEvent, PublishedEvent, Tenant};

fn check(event: NewEvent) -> Result<PublishedEvent, ConfigError> {
    event.check(|| EventId::new("made").unwrap())
}

fn event() -> NewEvent {
    NewEvent::json("order.paid", &[1, 2]).unwrap()
}

#[test]
fn an_event_is_json_for_the_default_tenant_unless_it_says_otherwise() {
    let plain = check(event()).unwrap();
    assert_eq!((plain.tenant.as_str(), plain.id.as_str()), ("", "made"));
    assert_eq!((&*plain.content_type, &plain.payload[..]), ("application/json", &b"[1,2]"[..]));

    let own = check(event().tenant("acme").id("e1").content_type(" text/plain ")).unwrap();
    assert_eq!(own.content_type, "text/plain");
    let key = Key::published(&Tenant::new("acme").unwrap(), &EventId::new("e1").unwrap());
    assert_eq!(own.key(), key);
}

#[test]
fn a_bad_name_is_reported_when_the_event_is_published() {
    for (event, named) in [
        (NewEvent::new("order paid", ""), "event type"),
        (event().tenant(""), "tenant"),
        (event().id("a.b"), "event's id"),
        (event().content_type(""), "content type"),
        (event().content_type("a\r\nb"), "content type"),
    ] {
        let error = check(event).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
