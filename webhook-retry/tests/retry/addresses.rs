//! The address guard, as a pure function. Nothing here opens a socket.

use webhook_retry::AddressPolicy;

fn allowing(networks: &[&str]) -> AddressPolicy {
    networks.iter().fold(AddressPolicy::default(), |policy, net| policy.allow(net).unwrap())
}

fn passes(policy: &AddressPolicy, address: &str, is_https: bool) -> bool {
    policy.check_address(address.parse().unwrap(), is_https).is_ok()
}

#[test]
fn both_ends_of_every_special_range_are_refused() {
    let special = "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255
        127.0.0.0 127.255.255.255 168.63.129.16 169.254.0.0 169.254.255.255 172.16.0.0
        172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.0 192.0.2.255 192.88.99.0 192.88.99.255
        192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 198.51.100.0 198.51.100.255
        203.0.113.0 203.0.113.255 224.0.0.0 239.255.255.255 240.0.0.0 255.255.255.255
        :: ::1 ::10.0.0.1 ::ffff:10.0.0.1 ::ffff:127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 100::1
        2001:: 2001:1ff:ffff::1 2001:db8:: 2001:db8:ffff::1 2002:a00:1:: 3fff:: 3fff:fff::1
        5f00::1 fc00:: fdff::1 fe80::1 fec0::1 ff02::1";
    for address in special.split_whitespace() {
        assert!(!passes(&AddressPolicy::default(), address, true), "{address}");
    }
}

#[test]
fn their_public_neighbours_pass_over_https_only() {
    let public = "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255
        128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 192.0.3.0
        192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 ::ffff:11.0.0.0
        2001:200:: 2001:db9:: 2003:: 2a00::1";
    for address in public.split_whitespace() {
        assert!(passes(&AddressPolicy::default(), address, true), "{address}");
        assert!(!passes(&AddressPolicy::default(), address, false), "{address}");
    }
}

#[test]
fn an_allowed_network_takes_plain_http_and_opens_nothing_else() {
    let policy = allowing(&[" 10.1.0.0/16 ", "::1"]);
    for address in ["10.1.2.3", "::ffff:10.1.2.3", "::1"] {
        assert!(passes(&policy, address, false), "{address}");
    }
    assert!(!passes(&policy, "10.2.0.0", true));
    assert!(!passes(&policy, "11.0.0.0", false));
    assert!(AddressPolicy::default().allow("10.1.0.0/33").is_err());
}

#[test]
fn a_refused_url_names_the_cause() {
    let too_long = format!("https://example.test/{}", "a".repeat(2_048));
    let cases = [
        ("https://127.0.0.1/", "not public"),
        ("https://2130706433/", "not public"),
        ("https://0x7f.1/", "not public"),
        ("https://0177.0.0.1./", "not public"),
        ("https://[::ffff:7f00:1]/", "not public"),
        ("https://example.test@10.0.0.1/", "not public"),
        ("https://LOCALHOST./", "not public"),
        ("https://app.localhost/", "not public"),
        ("http://example.test/", "https"),
        ("ftp://example.test/", "https"),
        ("file:///etc/passwd", "https"),
        ("example.test/hooks", "must start with https://"),
        ("", "must start with https://"),
        ("https://example.test/a\r\nb", "line break"),
        (&too_long, "2048"),
    ];
    for (url, cause) in cases {
        let error = AddressPolicy::default().check_url(url).unwrap_err().to_string();
        assert!(error.contains(cause), "{url}: {error}");
    }
    AddressPolicy::default().check_url(" HTTPS://Example.test:8443/a?b=c\n").unwrap();
}

#[test]
fn plain_http_to_a_name_needs_a_network_that_the_name_could_be_in() {
    let (loopback, private) = (allowing(&["127.0.0.0/8"]), allowing(&["10.0.0.0/8"]));
    assert!(loopback.check_url("http://localhost:3000/").is_ok());
    assert!(loopback.check_url("http://billing.test/").is_err());
    assert!(private.check_url("http://localhost:3000/").is_err());
    assert!(private.check_url("http://billing.test/").is_ok());
}
