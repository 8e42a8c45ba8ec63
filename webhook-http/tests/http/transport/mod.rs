//! The transport, against servers on loopback.

mod answers;
mod connections;
mod deliveries;
mod guard;
#[cfg(unix)]
mod proxy;
mod requests;
mod target;
mod tls;

use std::time::{Duration, SystemTime};

use webhook_core::{Call, CustomHeader, EventId, NewEvent, Reply, Secret, Transport};
use webhook_http::{HttpTransport, HttpTransportBuilder};
use webhook_retry::AddressPolicy;

use crate::support::SECRET;

/// Serialising it again would change both numbers.
const PAYLOAD: &str = r#"{"z":1.50,"a":18446744073709551617}"#;

fn loopback() -> AddressPolicy {
    AddressPolicy::default().allow("127.0.0.1").unwrap()
}

fn builder() -> HttpTransportBuilder {
    HttpTransport::builder().addresses(loopback())
}

fn transport() -> HttpTransport {
    builder().build().unwrap()
}

/// The parts of a call that tests vary.
struct Sending {
    event: NewEvent,
    headers: Vec<CustomHeader>,
    timeout: Duration,
}

impl Default for Sending {
    fn default() -> Self {
        // Longer than a test may take, so that a call that waits for it fails.
        let timeout = Duration::from_secs(3600);
        Self { event: NewEvent::new("order.paid", PAYLOAD), headers: Vec::new(), timeout }
    }
}

impl Sending {
    async fn to(self, transport: &HttpTransport, url: &str) -> Result<Reply, String> {
        let event = self.event.check(|| EventId::from_stored("msg_1")).unwrap();
        let secrets = [Secret::new(SECRET)];
        let mut call = Call::new(url, &event, &secrets, SystemTime::now(), self.timeout);
        call.headers = &self.headers;
        let reply = tokio::time::timeout(Duration::from_secs(120), transport.send(&call)).await;
        reply.expect("the call never ended").map_err(|error| error.to_string())
    }
}

async fn send(transport: &HttpTransport, url: &str) -> Result<Reply, String> {
    Sending::default().to(transport, url).await
}
