use webhook_core::Pattern;

#[test]
fn a_pattern_is_a_type_a_prefix_or_everything() {
    let types = ["order", "order.", "order.paid", "order.item.added", "orders.paid", "Push Hook"];
    let cases: [(&str, &[&str]); 5] = [
        ("*", &types),
        ("order", &["order"]),
        ("order.*", &["order.paid", "order.item.added"]),
        ("Order.*", &[]),
        ("Push Hook", &["Push Hook"]),
    ];
    for (text, expected) in cases {
        let pattern: Pattern = text.parse().unwrap();
        assert_eq!(Vec::from_iter(types.into_iter().filter(|it| pattern.matches(it))), expected);
        assert_eq!((pattern.to_string(), pattern.is_all()), (text.to_owned(), text == "*"));
    }
}

#[test]
fn a_pattern_that_would_never_match_is_refused() {
    let long = "a".repeat(256);
    let wrong = ["", ".*", "order*", "*.paid", "a.*.b", "*.*", " order", "a .*", "a\nb", &long];
    for text in wrong.into_iter().chain(["a.saved, b.saved", "a;b", "a|b"]) {
        assert!(Pattern::new(text).unwrap_err().to_string().contains("order.*"), "{text:?}");
    }
    assert!(Pattern::new(&long[1..]).is_ok());
}
