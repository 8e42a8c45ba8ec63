use webhook_core::TraceContext;

const PARENT: &str = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";

fn passed_on(parent: &str, state: &str) -> Option<String> {
    TraceContext::parse(parent, state).map(String::from)
}

#[test]
fn a_valid_context_is_passed_on_and_a_later_version_as_the_first() {
    assert_eq!(passed_on(PARENT, "a=b, c=d").unwrap(), format!("{PARENT} a=b, c=d"));
    assert_eq!(passed_on(&format!("01{}-more", &PARENT[2..]), "").unwrap(), PARENT);
    for unfit_state in ["a=\r\nb", "a=é", &"a".repeat(513)] {
        assert_eq!(passed_on(PARENT, unfit_state).unwrap(), PARENT);
    }
}

#[test]
fn an_invalid_parent_is_no_context() {
    let zeros = [
        PARENT.replace(&PARENT[3..35], &"0".repeat(32)),
        PARENT.replace(&PARENT[36..52], &"0".repeat(16)),
    ];
    let others = [
        PARENT.to_uppercase(),
        format!("{PARENT}-00"),
        format!("ff{}", &PARENT[2..]),
        PARENT.replace("-4", "-+"),
        PARENT[..52].into(),
    ];
    for parent in zeros.iter().chain(&others) {
        assert_eq!(passed_on(parent, "a=b"), None, "{parent}");
    }
}
