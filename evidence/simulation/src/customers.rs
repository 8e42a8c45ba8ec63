//! The endpoints that we send to.

use webhook_kit::NewEndpoint;

pub(crate) const TENANT: &str = "acme";
pub(crate) const EVENT_TYPE: &str = "entry.posted";
/// The calls a second that the limited endpoint takes.
pub(crate) const RATE_LIMIT: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Customer {
    Healthy,
    Flaky,
    Dead,
    OtherTenant,
    OtherType,
    /// It is flaky too, so that heads fail.
    Ordered,
    Limited,
}

impl Customer {
    pub(crate) const ALL: [Self; 7] = [
        Self::Healthy,
        Self::Flaky,
        Self::Dead,
        Self::OtherTenant,
        Self::OtherType,
        Self::Ordered,
        Self::Limited,
    ];

    pub(crate) fn is_subscribed(self) -> bool {
        !matches!(self, Self::OtherTenant | Self::OtherType)
    }

    pub(crate) fn endpoint(self) -> NewEndpoint {
        let endpoint = NewEndpoint::new(&format!("https://customer.example/{}", self as usize));
        match self {
            Self::OtherTenant => endpoint.tenant("globex"),
            Self::OtherType => endpoint.tenant(TENANT).event_types(["entry.reversed"]),
            Self::Ordered => endpoint.tenant(TENANT).ordered(true),
            Self::Limited => endpoint.tenant(TENANT).rate_limit(RATE_LIMIT),
            _ => endpoint.tenant(TENANT),
        }
    }

    pub(crate) fn at(url: &str) -> Option<Self> {
        Self::ALL.get(url.rsplit('/').next()?.parse::<usize>().ok()?).copied()
    }

    /// `None` is no answer at all.
    pub(crate) fn answer(self) -> Option<u16> {
        let answers: &[_] = match self {
            Self::Flaky | Self::Ordered => {
                &[Some(200), Some(204), Some(302), Some(429), Some(500), None]
            }
            Self::Dead => &[Some(404), Some(503), Some(503), None],
            _ => &[Some(200)],
        };
        answers[fastrand::usize(..answers.len())]
    }
}
