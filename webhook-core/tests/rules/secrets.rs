use webhook_core::Secret;

#[test]
fn a_secret_is_trimmed_unless_it_is_a_key_or_asks_not_to_be() {
    assert_eq!(Secret::new("\u{feff} a b\r\n").expose(), "a b");
    assert_eq!(Secret::untrimmed(" a ").expose(), " a ");
    assert_eq!(Secret::from_key(b" a ").decoded_key(), Some(b" a ".to_vec()));
    assert_eq!(Secret::new("abcd").decoded_key(), None);
}

/// Cargo sets both variables when it runs a test.
#[test]
fn a_variable_must_hold_something() {
    assert_eq!(Secret::from_env("CARGO_PKG_NAME").unwrap().expose(), "webhook-core");
    let blank = Secret::from_env("CARGO_PKG_HOMEPAGE").unwrap_err();
    assert_eq!(blank.to_string(), "environment variable CARGO_PKG_HOMEPAGE is blank");
}

#[test]
fn an_unset_variable_is_named_unless_its_name_may_be_the_secret() {
    let error = |name| Secret::from_env(name).unwrap_err().to_string();
    for name in ["WEBHOOK_KIT_TEST_NEVER_SET", "never_set"] {
        assert_eq!(error(name), format!("environment variable {name} is not set"));
    }
    for secret in ["tulip-42", "whsec_tulip", "shpss_0123456789abcdef", "0123456789ABCDEF0123"] {
        assert!(!error(secret).contains(secret), "{secret}");
    }
}

#[test]
fn quotes_around_a_secret_are_noticed() {
    for text in ["\"a\"", " 'a'\r\n", "“a”", "\"\""] {
        assert!(Secret::new(text).is_quoted(), "{text}");
    }
    for text in ["a", "\"", "\"a", "a'", "a\"b\"c"] {
        assert!(!Secret::new(text).is_quoted(), "{text}");
    }
}
