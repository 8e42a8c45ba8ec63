use crate::Headers;

/// A `tracestate` that is longer is left out, as the standard allows.
const LONGEST_STATE: usize = 512;

/// A place in a distributed trace, as [W3C Trace Context](https://www.w3.org/TR/trace-context/)
/// passes it on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TraceParent {
    /// The trace.
    pub trace_id: u128,
    /// The span that caused the work.
    pub span_id: u64,
    /// The lowest bit says that the trace is sampled.
    pub flags: u8,
}

/// A `traceparent`, and the `tracestate` that goes with it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct TraceContext {
    parent: TraceParent,
    state: String,
}

impl TraceContext {
    /// It is `None` if an id is zero. A state that no header could carry is left out.
    pub fn new(parent: TraceParent, state: &str) -> Option<Self> {
        let is_printable = state.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let state = if is_printable && state.len() <= LONGEST_STATE { state.trim() } else { "" };
        (parent.trace_id != 0 && parent.span_id != 0).then(|| Self { parent, state: state.into() })
    }

    /// Reads the two headers' values. It is `None` if the first is not valid.
    pub fn parse(traceparent: &str, tracestate: &str) -> Option<Self> {
        let mut fields = traceparent.trim().split('-');
        let mut number = |digits: usize| {
            let is_hex = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
            let field = fields.next().filter(|it| it.len() == digits && it.bytes().all(is_hex))?;
            u128::from_str_radix(field, 16).ok()
        };
        let (version, trace_id) = (number(2)?, number(32)?);
        let (span_id, flags) = (number(16)?.try_into().ok()?, number(2)?.try_into().ok()?);
        // A later version may add fields.
        let is_valid = version != 0xff && (version != 0 || fields.next().is_none());
        Self::new(TraceParent { trace_id, span_id, flags }, tracestate).filter(|_| is_valid)
    }

    /// The context in a request's headers, if they have a valid one.
    pub fn from_headers(headers: &(impl Headers + ?Sized)) -> Option<Self> {
        Self::from_lookup(|name| headers.first(name))
    }

    pub(crate) fn from_lookup<'a>(header: impl Fn(&str) -> Option<&'a [u8]>) -> Option<Self> {
        let text = |name| str::from_utf8(header(name)?).ok();
        Self::parse(text("traceparent")?, text("tracestate").unwrap_or_default())
    }

    /// The ids and flags.
    pub fn parent(&self) -> TraceParent {
        self.parent
    }

    /// The `tracestate`, which may be empty.
    pub fn state(&self) -> &str {
        &self.state
    }

    /// The names and values of the headers that pass it on.
    pub fn headers(&self) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let TraceParent { trace_id, span_id, flags } = self.parent;
        let parent = format!("00-{trace_id:032x}-{span_id:016x}-{flags:02x}");
        let both = [("traceparent", parent), ("tracestate", self.state.clone())];
        both.into_iter().filter(|(_, value)| !value.is_empty())
    }
}

/// The stored form: the headers' values, with a space between them.
impl From<TraceContext> for String {
    fn from(context: TraceContext) -> Self {
        Vec::from_iter(context.headers().map(|(_, value)| value)).join(" ")
    }
}

impl TryFrom<String> for TraceContext {
    type Error = &'static str;

    fn try_from(stored: String) -> Result<Self, Self::Error> {
        let (parent, state) = stored.split_once(' ').unwrap_or((&stored, ""));
        Self::parse(parent, state).ok_or("not a W3C traceparent")
    }
}
