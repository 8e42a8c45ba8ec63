//! Converts between stored contexts and the spans of `tracing-opentelemetry`.

use opentelemetry::Context;
use opentelemetry::trace::{SpanContext, TraceContextExt, TraceFlags};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use webhook_core::{TraceContext, TraceParent};

pub(super) fn current() -> Option<TraceContext> {
    let context = Span::current().context();
    let span = context.span();
    let span = span.span_context();
    let parent = TraceParent {
        trace_id: u128::from_be_bytes(span.trace_id().to_bytes()),
        span_id: u64::from_be_bytes(span.span_id().to_bytes()),
        flags: span.trace_flags().to_u8(),
    };
    TraceContext::new(parent, &span.trace_state().header())
}

pub(super) fn set_parent(span: &Span, stored: &TraceContext) {
    let TraceParent { trace_id, span_id, flags } = stored.parent();
    let (flags, state) = (TraceFlags::new(flags), stored.state().parse().unwrap_or_default());
    let parent = SpanContext::new(trace_id.into(), span_id.into(), flags, true, state);
    // It fails where the subscriber has no layer for OpenTelemetry, and then nothing is traced.
    let _untraced = span.set_parent(Context::new().with_remote_span_context(parent));
}
