//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Router;
use axum::http::header::CONNECTION;
use axum::http::{HeaderValue, Request, StatusCode};
use axum::response::Response;
use hyper::body::{Body, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;
use uuid::Uuid;

use super::patience::{Patient, Turns};
use super::{ConnectionLimits, Face, linger};

/// hyper's buffer for each connection, unless the headers may be larger.
const BUFFER_SIZE: usize = 64 << 10;

/// What all the connections of a listener share.
pub(super) struct Protocol {
    pub(super) face: Face,
    pub(super) limits: ConnectionLimits,
    pub(super) stop: CancellationToken,
}

/// Whether the client may still be sending a request that was refused.
enum Ending {
    Clean,
    Refused,
}

impl Protocol {
    /// `refusal` takes the place of the routes on a connection that there is no room for.
    pub(super) async fn serve(&self, mut socket: TcpStream, refusal: Option<Router>) {
        // This fails only on a socket that is already closed, which the first read finds too.
        let _ = socket.set_nodelay(true);
        let ending = match &self.face.tls() {
            Some(tls) => self.serve_tls(tls, &mut socket, refusal).await,
            None => self.serve_http(&mut socket, refusal).await,
        };
        if let Ending::Refused = ending {
            linger::close(socket).await;
        }
    }

    async fn serve_tls(
        &self,
        tls: &TlsAcceptor,
        socket: &mut TcpStream,
        refusal: Option<Router>,
    ) -> Ending {
        let handshake = timeout(self.limits.header_timeout, tls.accept(socket));
        match self.stop.run_until_cancelled(handshake).await {
            Some(Ok(Ok(stream))) => return self.serve_http(stream, refusal).await,
            Some(Ok(Err(error))) => tracing::debug!(%error, "a TLS handshake failed"),
            Some(Err(_)) => tracing::debug!("a TLS handshake timed out"),
            None => {}
        }
        Ending::Clean
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite,
        refusal: Option<Router>,
    ) -> Ending {
        // Without it, a client that never reads its answers would hold the connection for ever.
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.limits.header_timeout));

        let (has_refused, turns) = (AtomicBool::new(false), Turns::default());
        let stream = Patient::new(Box::pin(stream), self.limits, &turns);
        let service = service_fn(|request| async {
            let routes = refusal.clone().unwrap_or_else(|| self.face.routes());
            let response = turns.serving(answer(routes, request)).await;
            has_refused.store(!response.status().is_success(), Ordering::Relaxed);
            Ok::<_, Infallible>(response)
        });
        let mut connection = pin!(self.http().serve_connection(TokioIo::new(stream), service));
        let outcome = match self.stop.run_until_cancelled(&mut connection).await {
            Some(outcome) => outcome,
            None => {
                connection.as_mut().graceful_shutdown();
                connection.await
            }
        };
        match outcome.inspect_err(|error| tracing::debug!(%error, "a connection failed")) {
            // hyper itself has answered 400 or 431.
            Err(error) if error.is_parse() => Ending::Refused,
            Ok(()) if has_refused.load(Ordering::Relaxed) => Ending::Refused,
            _ => Ending::Clean,
        }
    }

    fn http(&self) -> http1::Builder {
        let mut http = http1::Builder::new();
        http.header_read_timeout(None)
            .max_header_size(self.limits.max_header_size)
            .max_buf_size(self.limits.max_header_size.max(BUFFER_SIZE))
            .half_close(true);
        http
    }
}

async fn answer(routes: Router, mut request: Request<Incoming>) -> Response {
    // A base URL that ends in a slash has been joined to one of our paths.
    if let Some(target) = request.uri().path_and_query().filter(|it| it.path().starts_with("//"))
        && let Ok(single) = format!("/{}", target.as_str().trim_start_matches('/')).parse()
    {
        *request.uri_mut() = single;
    }
    let has_body = !request.body().is_end_stream();
    let Ok(mut response) = routes.oneshot(request).await;
    // Other refusals can come before the body is read, and hyper then closes without notice.
    let has_read_body =
        response.status().is_success() || response.status() == StatusCode::UNAUTHORIZED;
    if has_body && !has_read_body {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response.headers_mut().entry("x-request-id").or_insert_with(|| {
        Uuid::new_v4().simple().to_string().try_into().expect("a UUID is a valid header value")
    });
    response
}
