//! Calls through a real tinyproxy on loopback.

use std::process::{Child, Command};
use std::time::SystemTime;

use tempfile::NamedTempFile;
use tokio::net::TcpSocket;
use webhook_core::{Call, EventId, NewEvent, Postpone, Secret, Transport};
use webhook_http::HttpTransport;

use super::target::Target;
use super::tls::self_signed;
use super::{builder, send};
use crate::support::{SECRET, until};

struct Tinyproxy {
    process: Child,
    port: u16,
    log: NamedTempFile,
    _settings: NamedTempFile,
}

impl Tinyproxy {
    async fn start() -> Self {
        // The port stays bound and reusable until tinyproxy listens on it, so no other test gets it.
        let reserved = unused_port();
        let port = reserved.local_addr().unwrap().port();
        let [settings, log] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let text = format!("Port {port}\nListen 127.0.0.1\nBasicAuth ann tulip\nLogLevel Info\n");
        std::fs::write(&settings, text).unwrap();
        let mut command = Command::new("tinyproxy");
        command.args(["-d", "-c"]).arg(settings.path()).stdout(log.reopen().unwrap());
        let process = command.spawn().expect("tinyproxy, from Debian's tinyproxy-bin");
        let proxy = Self { process, port, log, _settings: settings };
        until(|| proxy.log().contains("Accepting connections")).await;
        proxy
    }

    fn url(&self, login: &str) -> String {
        format!("http://{login}127.0.0.1:{}", self.port)
    }

    fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }
}

impl Drop for Tinyproxy {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

fn unused_port() -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseaddr(true).unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    socket
}

#[tokio::test]
async fn the_proxy_is_given_the_checked_address_and_the_endpoint_its_name() {
    let (proxy, plain) = (Tinyproxy::start().await, Target::ok().await);
    let (secure, pem) = self_signed("localhost", &[], 4000).await;
    let transport =
        builder().root_certificates(pem).proxy(&proxy.url("ann:tulip@")).build().unwrap();
    assert!(!format!("{transport:?}").contains("tulip"));

    for (scheme, target) in [("https", &secure), ("http", &plain)] {
        let host = format!("localhost:{}", target.port);
        assert_eq!(send(&transport, &format!("{scheme}://{host}/")).await.unwrap().body, "thanks");
        let headers = target.last().headers;
        assert!(headers["host"] == host && !headers.contains_key("proxy-authorization"));
        until(|| proxy.log().contains(&format!("CONNECT 127.0.0.1:{} ", target.port))).await;
    }
}

#[tokio::test]
async fn the_guard_holds_for_the_target_and_not_for_the_proxy() {
    let (proxy, target) = (Tinyproxy::start().await, Target::ok().await);
    let transport = HttpTransport::builder().proxy(&proxy.url("ann:tulip@")).build().unwrap();
    for host in ["127.0.0.1", "localhost"] {
        let error =
            send(&transport, &format!("https://{host}:{}/", target.port)).await.unwrap_err();
        assert!(error.starts_with("address not allowed"), "{error}");
    }
    assert!(!proxy.log().contains("CONNECT 1") && target.seen().opened == 0);
}

#[tokio::test]
async fn a_fault_of_the_proxy_costs_no_attempt_and_a_dead_endpoint_does() {
    let (proxy, target, unused) = (Tinyproxy::start().await, Target::ok().await, unused_port());
    let nobody = format!("http://{}", unused.local_addr().unwrap());
    for (through, to, cause, is_postponed) in [
        (nobody.clone(), target.url(), "proxy cannot be reached", true),
        (proxy.url(""), target.url(), "wants a user and password", true),
        (proxy.url("ann:rose@"), target.url(), "wants a user and password", true),
        (proxy.url("ann:tulip@"), nobody, "proxy answered 500", false),
    ] {
        let event = NewEvent::new("a", "{}").check(|| EventId::from_stored("msg_1")).unwrap();
        let (secrets, timeout) = ([Secret::new(SECRET)], std::time::Duration::from_secs(60));
        let call = Call::new(&to, &event, &secrets, SystemTime::now(), timeout);
        let error = builder().proxy(&through).build().unwrap().send(&call).await.unwrap_err();
        assert!(
            format!("{error} {:?}", error.source().map(ToString::to_string)).contains(cause),
            "{error}"
        );
        assert_eq!(error.is::<Postpone>(), is_postponed, "{error}");
    }
}

#[test]
fn a_proxy_must_be_an_http_url() {
    for url in ["", "proxy:3128", "socks5://ann:tulip@proxy", "http://ann:1/tulip@proxy"] {
        let error = builder().proxy(url).build().unwrap_err().to_string();
        assert!(error.contains("http://127.0.0.1:3128") && !error.contains("tulip"), "{error}");
    }
}
