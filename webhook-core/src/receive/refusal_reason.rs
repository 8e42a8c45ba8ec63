use crate::{Refusal, VerifyError};

// A new reason also needs its advice in `explain`, in webhook-http's `troubles.rs`.
macro_rules! reasons {
    ($($(#[$doc:meta])* $reason:ident = $name:literal,)*) => {
        /// Why a request got no success, as it is counted.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub enum RefusalReason {
            $($(#[$doc])* #[serde(rename = $name)] $reason,)*
        }

        impl RefusalReason {
            /// A fixed word for the reason, which metrics and the admin API show.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$reason => $name,)*
                }
            }

            /// The reason that has this word.
            pub fn from_name(name: &str) -> Option<Self> {
                [$(Self::$reason),*].into_iter().find(|reason| reason.as_str() == name)
            }
        }
    };
}

reasons! {
    /// No signature matches a live secret.
    BadSignature = "bad_signature",
    /// It is authentic, but was signed too long ago.
    TooOld = "too_old",
    /// It is authentic, but its signed time is in the future.
    TooNew = "too_new",
    /// A header that the check needs is absent.
    MissingHeader = "missing_header",
    /// A header that the check needs cannot be read.
    MalformedHeader = "malformed_header",
    /// The lookup knows no secrets for it, or it is for an account that the source does not name.
    UnknownSender = "unknown_sender",
    /// The provider's key could not be fetched, or its subscription could not be confirmed.
    FetchFailed = "fetch_failed",
    /// The lookup of secrets failed.
    LookupFailed = "lookup_failed",
    /// It is a `GET` or `HEAD` that the provider would not send, as from a browser or a monitor.
    Visit = "visit",
    /// The provider does not use its method.
    Method = "method",
    /// The provider does not send its media type.
    MediaType = "media_type",
    /// Its body is compressed.
    Encoding = "encoding",
    /// Its body is over the source's limit.
    TooLarge = "too_large",
    /// Its body came too slowly, or was cut short.
    IncompleteBody = "incomplete_body",
    /// Too many requests or bytes were in flight.
    Overloaded = "overloaded",
    /// The store failed.
    Store = "store",
    /// The work did not end before the provider's deadline.
    Deadline = "deadline",
    /// A lookup, an order's closure or the store panicked.
    Panic = "panic",
    /// An inline handler failed.
    HandlerFailed = "handler_failed",
    /// An inline handler was running for a copy of the event.
    InFlight = "in_flight",
    /// No source is served at its path.
    UnknownSource = "unknown_source",
}

impl RefusalReason {
    /// The reason for a source's refusal of a request that has this method.
    pub fn of(refusal: &Refusal, method: &str) -> Self {
        match refusal {
            Refusal::Method if matches!(method, "GET" | "HEAD") => Self::Visit,
            Refusal::Method => Self::Method,
            Refusal::MediaType => Self::MediaType,
            Refusal::Encoding => Self::Encoding,
            Refusal::TooLarge { .. } => Self::TooLarge,
            Refusal::Unverified(VerifyError::MissingHeader(_)) => Self::MissingHeader,
            Refusal::Unverified(VerifyError::MalformedHeader { .. }) => Self::MalformedHeader,
            Refusal::Unverified(VerifyError::BadSignature | VerifyError::UntrustedKey(_)) => {
                Self::BadSignature
            }
            Refusal::Unverified(VerifyError::OtherReceiver(_)) => Self::UnknownSender,
            Refusal::FetchFailed(_) => Self::FetchFailed,
            Refusal::Unverified(VerifyError::TooOld { .. }) => Self::TooOld,
            Refusal::Unverified(VerifyError::TooNew { .. }) => Self::TooNew,
            Refusal::UnknownSender | Refusal::NotOurs => Self::UnknownSender,
            Refusal::LookupFailed(_) => Self::LookupFailed,
        }
    }
}
