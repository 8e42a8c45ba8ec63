//! Carries one sqlx connection over TLS of our own.
//!
//! With every TLS feature that it has, sqlx adds `sslrootcert` to the public or the system's
//! roots, and it takes neither a TLS configuration nor an open stream. Checking the certificate
//! on a separate connection would prove nothing about the one that is used. So the handshake is
//! made here, and sqlx talks to it through a loopback port that is open for that one connection.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::sync::Arc;

use rustls::pki_types::ServerName;
use sqlx::Error;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional_with_sizes};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use uuid::Uuid;

use super::driver::Driver;
use super::settings::Settings;
use super::verifier::webpki_error;

/// The protocol's SSLRequest: its length, and the code 80877103.
const ASK_FOR_TLS: [u8; 8] = [0, 0, 0, 8, 4, 210, 22, 47];

/// Postgres itself takes no longer start-up message.
const LONGEST_STARTUP: u32 = 10_000;

/// The most that one TLS record holds.
const BUFFER: usize = 16 * 1024;

/// Dropping it closes the connection to the server, even if that has stopped reading.
pub(crate) struct Tunnel(AbortHandle);

impl Drop for Tunnel {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Tunnel {
    pub(super) async fn connect<D: Driver>(
        settings: &Arc<Settings>,
        options: &PgConnectOptions,
    ) -> sqlx::Result<(D, Self)> {
        let mut server = handshake(settings, options).await?;
        let entrance = Arc::new(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?);
        // The port stays ours while sqlx may call it, or another process could take its password.
        let _held = Arc::clone(&entrance);
        // Any local process can reach the port, and the handshake may have proved our identity.
        // So sqlx shows a ticket, in the one field of its first message that is ours to fill.
        let ticket = Uuid::new_v4().simple().to_string();
        let name = options.get_application_name().unwrap_or_default();
        let local = (options.clone().ssl_mode(PgSslMode::Disable))
            .hostaddr(Ipv4Addr::LOCALHOST)
            .port(entrance.local_addr()?.port())
            .application_name(&format!("{ticket}{name}"));

        let (report, mut failure) = oneshot::channel();
        let carrying = tokio::spawn(async move {
            let (mut driver, startup) = loop {
                let Ok((mut caller, _)) = entrance.accept().await else { return };
                if let Some(startup) = admit(&mut caller, ticket.as_bytes()).await {
                    break (caller, startup);
                }
            };
            drop(entrance);
            if let Err(error) = carry(&mut driver, &mut server, &startup).await {
                // This is sent before sqlx sees its connection close.
                let _ = report.send(error);
            }
        });
        let tunnel = Self(carrying.abort_handle());
        match D::open(local).await {
            Ok(driver) => Ok((driver, tunnel)),
            // In TLS 1.3, a refusal of our certificate arrives after the handshake.
            Err(Error::Io(closed)) => Err(explain(failure.try_recv().unwrap_or(closed))),
            Err(error) => Err(error),
        }
    }
}

async fn handshake(
    settings: &Arc<Settings>,
    options: &PgConnectOptions,
) -> sqlx::Result<TlsStream<TcpStream>> {
    let host = options.get_host().trim_matches(['[', ']']);
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| Error::Configuration("the host is not a valid name or address".into()))?;
    let loading = Arc::clone(settings);
    let loaded = spawn_blocking(move || loading.load()).await.map_err(io::Error::other)?;
    let config = loaded.map_err(|cause| Error::Configuration(cause.into()))?;

    let mut stream = match settings.address {
        Some(address) => TcpStream::connect((address, options.get_port())).await?,
        None => TcpStream::connect((host, options.get_port())).await?,
    };
    stream.set_nodelay(true)?;
    stream.write_all(&ASK_FOR_TLS).await?;
    // Only one byte is read, so nothing sent before the handshake can pass for encrypted.
    match stream.read_u8().await? {
        b'S' => TlsConnector::from(Arc::new(config)).connect(name, stream).await.map_err(explain),
        b'N' => Err(Error::Tls("the server does not support TLS: turn its `ssl` on".into())),
        _ => Err(Error::Protocol("the server answered a request for TLS with an error".into())),
    }
}

async fn carry(
    driver: &mut TcpStream,
    server: &mut TlsStream<TcpStream>,
    startup: &[u8],
) -> io::Result<()> {
    driver.set_nodelay(true)?;
    server.write_all(startup).await?;
    server.flush().await?;
    copy_bidirectional_with_sizes(driver, server, BUFFER, BUFFER).await.map(drop)
}

/// Reads the caller's start-up message, and returns it without the ticket that it must hold.
async fn admit(caller: &mut (impl AsyncReadExt + Unpin), ticket: &[u8]) -> Option<Vec<u8>> {
    let length = caller.read_u32().await.ok().filter(|n| (4..=LONGEST_STARTUP).contains(n))?;
    let mut body = vec![0; length as usize - 4];
    caller.read_exact(&mut body).await.ok()?;
    let start = body.windows(ticket.len()).position(|window| window == ticket)?;
    body.drain(start..start + ticket.len());
    Some([&(length - ticket.len() as u32).to_be_bytes()[..], &body].concat())
}

/// Tells a refusal by TLS, which lasts, from a failure of the network.
pub(super) fn explain(error: io::Error) -> Error {
    let cause = error.get_ref().filter(|_| error.kind() == ErrorKind::InvalidData);
    let remedy = match cause.and_then(|cause| cause.downcast_ref()) {
        None => return Error::Io(error),
        Some(cause)
            if matches!(webpki_error(cause), Some(webpki::Error::UnsupportedCertVersion)) =>
        {
            "the server's certificate is X.509 version 1, which rustls cannot read: issue it again \
             with a subjectAltName, which makes it version 3"
        }
        Some(rustls::Error::InvalidCertificate(_)) => {
            "the server needs a current certificate from an authority in `sslrootcert`. For \
             `verify-full` it must have the URL's host as a subjectAltName; with only a common \
             name, use `verify-ca`"
        }
        Some(_) => "check `sslcert`, and the TLS versions that each side allows",
    };
    Error::Tls(format!("{error}; {remedy}").into())
}

#[cfg(test)]
mod tests {
    use super::admit;

    #[tokio::test]
    async fn only_a_caller_with_the_ticket_is_admitted() {
        let admit = async |mut message: &[u8]| admit(&mut message, b"ticket").await;
        assert_eq!(admit(b"\0\0\0\x0ca_ticket").await.unwrap(), b"\0\0\0\x06a_");
        for message in [&b"\0\0\0\x0ca_wicket"[..], b"\0\0\0\x03", b"\xff\xff\xff\xffticket", b""] {
            assert_eq!(admit(message).await, None);
        }
    }
}
