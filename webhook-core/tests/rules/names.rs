use webhook_core::{EndpointId, EventId, EventType, RequestId, SourceName, Tenant};

#[test]
fn each_kind_of_name_has_its_length_and_its_characters() {
    type Accepts = fn(&str) -> bool;
    let kinds: [(Accepts, usize, &[&str]); 6] = [
        (|name| Tenant::new(name).is_ok(), 255, &["a.é", "a b"]),
        (|name| EventType::new(name).is_ok(), 255, &["a.é"]),
        (|name| SourceName::new(name).is_ok(), 64, &[]),
        (|name| EndpointId::new(name).is_ok(), 64, &[]),
        (|name| EventId::new(name).is_ok(), 128, &[]),
        (|name| RequestId::new(name).is_ok(), 128, &[]),
    ];
    for (accepts, longest, also_allowed) in kinds {
        assert!(accepts("aZ_0-9") && accepts(&"a".repeat(longest)));
        assert!(!accepts(&"a".repeat(longest + 1)));
        for name in ["", "a\0", "a.é", "a b"] {
            assert_eq!(accepts(name), also_allowed.contains(&name), "{name:?}");
        }
    }
}

#[test]
fn only_the_nameless_tenant_is_the_default() {
    assert!(Tenant::default().is_default() && !Tenant::new("default").unwrap().is_default());
}

#[test]
fn a_route_is_named_after_its_source() {
    let route = SourceName::new("pay.billing").unwrap();
    assert_eq!((route.without_route().as_str(), route.route()), ("pay", Some("billing")));
    assert!(["pay.", ".billing", "a.b.c"].iter().all(|name| SourceName::new(name).is_err()));
    assert!(SourceName::plain("pay.billing").is_err());
}
