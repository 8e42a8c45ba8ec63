use std::time::{Duration, SystemTime};

/// Providers allow a signed time to be five minutes off, and the strictest one minute.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(5);

/// Something about a store's set-up that its operator should mend, although the store works.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hazard {
    /// A fixed word, for metrics and scripts.
    pub kind: &'static str,
    /// Whether events may be lost or refused if nobody acts.
    pub is_grave: bool,
    /// What is wrong, in a few words.
    pub what: String,
    /// Why it matters, and what to do, in sentences.
    pub advice: String,
}

impl Hazard {
    /// The hazard of a store whose clock said `answer`, when asked between two readings of this
    /// host's. The time that the question took is never counted as a disagreement.
    pub fn of_clocks(before: SystemTime, answer: SystemTime, after: SystemTime) -> Option<Self> {
        let (gap, direction) = match answer.duration_since(after) {
            Ok(gap) => (gap, "behind"),
            Err(_) => (before.duration_since(answer).ok()?, "ahead of"),
        };
        (gap >= CLOCK_TOLERANCE).then(|| Self {
            kind: "clock",
            is_grave: gap >= Duration::from_mins(1),
            what: format!("This host's clock is {} s {direction} the store's", gap.as_secs()),
            advice: "Signed times are checked and made by the host's clock. If that one is wrong, \
                     authentic requests are refused, and so are your deliveries. Synchronise both."
                .into(),
        })
    }
}
