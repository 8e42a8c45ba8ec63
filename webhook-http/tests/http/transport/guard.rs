//! The address guard. Every URL here leads to the test's own listener.

use webhook_http::HttpTransport;
use webhook_retry::AddressPolicy;

use super::target::Target;
use super::{send, transport};

const SPELLINGS: [&str; 7] = [
    "127.0.0.1",
    "127.1",
    "2130706433",
    "0x7f.0.0.1",
    "[::ffff:127.0.0.1]",
    "localhost",
    "LocalHost",
];

#[tokio::test]
async fn loopback_is_not_dialled_unless_it_is_allowed() {
    let target = Target::ok().await;
    let a_neighbour = AddressPolicy::default().allow("127.0.0.2").unwrap();
    for transport in [HttpTransport::new(), HttpTransport::builder().addresses(a_neighbour).build()]
    {
        let transport = transport.unwrap();
        for (scheme, host) in ["http", "https"].iter().flat_map(|s| SPELLINGS.map(|h| (s, h))) {
            let url = format!("{scheme}://{host}:{}/", target.port);
            assert_eq!(
                send(&transport, &url).await.unwrap_err(),
                "address not allowed: the URL's address is not public, nor in an allowed network",
                "{url}"
            );
        }
    }
    assert_eq!(target.seen().opened, 0);
}

#[tokio::test]
async fn an_allowed_network_is_dialled_by_address_or_by_name() {
    let (transport, target) = (transport(), Target::ok().await);
    for host in ["127.0.0.1", "localhost"] {
        let host = format!("{host}:{}", target.port);
        assert_eq!(send(&transport, &format!("http://{host}/")).await.unwrap().status, 200);
        assert_eq!(target.last().headers["host"], host);
    }
}

#[tokio::test]
async fn only_http_and_https_are_spoken() {
    let (transport, target) = (transport(), Target::ok().await);
    for url in [format!("ftp://127.0.0.1:{}/", target.port), "not a URL".to_owned()] {
        let error = send(&transport, &url).await.unwrap_err();
        assert_eq!(error, "the endpoint's URL is not a valid http or https URL");
    }
    assert_eq!(target.seen().opened, 0);
}
