use std::convert::Infallible;
use std::future::poll_fn;
use std::task::{Context, Poll};

use axum_core::extract::DefaultBodyLimit;
use bytes::Bytes;
use http::{Request, Response};
use http_body::Body;
use http_body_util::{Either, Full};
use tower_layer::Layer;
use tower_service::Service;
use webhook_core::TraceContext;
use webhook_core::store::{BoxFuture, DedupStore};
use webhook_core::{BoxError, ConfigError, HandlerError, Source};

use super::inline::{Conclusion, Inline};
use crate::HttpAnswer;
use crate::answer::judge;

/// [`Inline`] mode as a tower layer, in front of a handler of your own.
///
/// The handler gets the original request, with the verified [`Event`](webhook_core::Event) as an
/// extension. A 2xx answer completes the key and goes to the provider. Any other frees the key
/// and becomes a 503, because some providers drop an event after a 4xx, unless it carries
/// `webhook-delivery: abort-message`, which rejects the event for good.
///
/// axum's body extractors stop at 2 MB by default, so read the payload from the event. To change
/// a setting, make the layer `from` an [`Inline`].
///
/// ```
/// # use axum::{Extension, Router, routing::post};
/// # use webhook_core::{Event, Secret, Source};
/// # use webhook_http::WebhookLayer;
/// # use webhook_verify::providers;
/// # let store = webhook_testkit::MemoryStore::new();
/// async fn my_handler(Extension(event): Extension<Event>) {
///     println!("{:?}", event.event_type());
/// }
///
/// let source = Source::new("stripe", providers::stripe([Secret::new("whsec_example")])?)?;
/// let layer = WebhookLayer::new(source, store)?;
/// let app: Router = Router::new().route("/stripe", post(my_handler).layer(layer));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct WebhookLayer(Inline);

impl WebhookLayer {
    /// A layer with the defaults of [`Inline::new`], which also says what is refused.
    pub fn new(source: Source, store: impl DedupStore) -> Result<Self, ConfigError> {
        Inline::new(source, store).map(Self)
    }

    /// Waits for the running handlers, as [`Inline::flush`] does.
    pub async fn flush(&self) {
        self.0.flush().await;
    }
}

impl From<Inline> for WebhookLayer {
    fn from(inline: Inline) -> Self {
        Self(inline)
    }
}

impl<S> Layer<S> for WebhookLayer {
    type Service = WebhookService<S>;

    fn layer(&self, inner: S) -> WebhookService<S> {
        WebhookService { inline: self.0.clone(), inner }
    }
}

/// A service behind a [`WebhookLayer`].
#[derive(Debug, Clone)]
pub struct WebhookService<S> {
    inline: Inline,
    inner: S,
}

impl<S, B, R> Service<Request<B>> for WebhookService<S>
where
    S: Service<Request<Full<Bytes>>, Response = Response<R>> + Clone + Send + 'static,
    S::Future: Send,
    S::Error: Into<BoxError>,
    B: Body<Data: Send> + Send + 'static,
    R: Send + 'static,
{
    type Response = Response<Either<R, Full<Bytes>>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    /// The inner service is asked later, so that unverified requests take none of its capacity.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<B>) -> Self::Future {
        let Self { inline, inner } = self.clone();
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let exchange = inline.begin(|| TraceContext::from_headers(&head.headers));
            let steps = async {
                let (admitted, body) = exchange.receive(&head, body).await?;
                let handler = move |event| {
                    head.extensions.insert(event);
                    let mut request = Request::from_parts(head, Full::new(body));
                    // The source's limit has been applied. axum's own 2 MB would refuse the event.
                    DefaultBodyLimit::disable().apply(&mut request);
                    call_when_ready(inner, request)
                };
                inline.run(&exchange, admitted, handler).await
            };
            let ours = |answer: HttpAnswer| Response::from(answer).map(Either::Right);
            let response = match exchange.traced(steps).await {
                Ok(Conclusion::Handled(theirs)) => theirs.map(Either::Left),
                Ok(Conclusion::Answered(answer)) => ours(answer.into()),
                Err(refused) => ours(exchange.count(refused)),
            };
            Ok(exchange.end_with(response))
        })
    }
}

async fn call_when_ready<S, Q, R>(mut service: S, request: Q) -> Result<Response<R>, HandlerError>
where
    S: Service<Q, Response = Response<R>, Error: Into<BoxError>>,
{
    poll_fn(|context| service.poll_ready(context)).await.map_err(HandlerError::from)?;
    let response = service.call(request).await?;
    judge("the handler", response.status(), response.headers())?;
    Ok(response)
}
