//! Finds out why a check failed, by trying the usual mistakes until the signature matches.

mod body;
mod secret;
mod url;

use std::fmt;
use std::time::{Duration, SystemTime};

use webhook_core::time::to_unix_micros;
use webhook_core::{Message, Provider, Request, Secret, Verifier, VerifyError};

use crate::providers;

/// A usual reason for a failed check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mistake {
    /// A newline at the end of the body was added or removed.
    Newline,
    /// The body's line endings were changed.
    LineEndings,
    /// A byte order mark was added or removed.
    ByteOrderMark,
    /// The body's JSON was parsed and written again.
    Reserialised,
    /// One side's secret has stray white space or quotes.
    SecretText,
    /// The two sides turn the secret into a key in different ways.
    SecretDecoding,
    /// The secret that signed has expired.
    SecretExpired,
    /// The request is another provider's.
    OtherProvider,
    /// The time is in seconds where milliseconds belong, or the reverse.
    TimeUnit,
    /// The clocks differ, or the request is an old one.
    ClockSkew,
    /// The signed URL is not the one that was given.
    Url,
}

/// Each mistake in the order of the enum, its name, and what an operator can do about it.
const MISTAKES: [(Mistake, &str, &str); 11] = [
    (
        Mistake::Newline,
        "newline",
        "a proxy adds or removes a newline at the end of the body; make it pass the body on unchanged",
    ),
    (
        Mistake::LineEndings,
        "line_endings",
        "a proxy changes the body's line endings; make it pass the body on unchanged",
    ),
    (
        Mistake::ByteOrderMark,
        "byte_order_mark",
        "a proxy adds or removes a byte order mark; make it pass the body on unchanged",
    ),
    (
        Mistake::Reserialised,
        "reserialised",
        "a proxy re-encodes the body's JSON; make it pass the raw bytes on, with no parser",
    ),
    (
        Mistake::SecretText,
        "secret_text",
        "one side's secret has stray white space or quotes; copy it again, on both sides",
    ),
    (
        Mistake::SecretDecoding,
        "secret_decoding",
        "the sender turns the secret into a key in another way; check its prefix and encoding",
    ),
    (
        Mistake::SecretExpired,
        "secret_expired",
        "the sender still signs with a secret that has expired here; give it the new one",
    ),
    (
        Mistake::OtherProvider,
        "other_provider",
        "the signature is good for another provider; correct the source's provider",
    ),
    (
        Mistake::TimeUnit,
        "time_unit",
        "the sender mixes up seconds and milliseconds in the signed time",
    ),
    (
        Mistake::ClockSkew,
        "clock_skew",
        "the clocks differ, or the sender's retries keep their first signed time",
    ),
    (
        Mistake::Url,
        "url",
        "the sender signs another URL; make public_url exactly the one that is registered there",
    ),
];

impl Mistake {
    /// A fixed word for the mistake.
    pub fn as_str(self) -> &'static str {
        MISTAKES[self as usize].1
    }

    /// The mistake that has this word.
    pub fn from_name(name: &str) -> Option<Self> {
        MISTAKES.iter().find(|(_, known, _)| *known == name).map(|(mistake, ..)| *mistake)
    }

    /// What it means on a running server, and what to do. It says nothing of any one request.
    pub fn advice(self) -> &'static str {
        MISTAKES[self as usize].2
    }
}

/// The mistake that fits a failed check. It shows as one sentence, with no secret in it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Hint {
    mistake: Mistake,
    text: String,
    is_proven: bool,
}

impl Hint {
    fn new(mistake: Mistake, text: impl Into<String>) -> Self {
        Self { mistake, text: text.into(), is_proven: true }
    }

    /// The kind of mistake.
    pub fn mistake(&self) -> Mistake {
        self.mistake
    }

    /// Whether the signature matched once the mistake was undone. Only a holder of the secret can
    /// cause that, whereas anyone can send headers that look like another provider's.
    pub fn is_proven(&self) -> bool {
        self.is_proven
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// Names the usual mistake that explains why `request` got `error`, if one does.
///
/// It is for developers and operators. It may check the signature some hundred times, and its
/// hints would help a forger, so never run it for an HTTP answer. It returns no
/// [`Verified`](webhook_core::Verified), so it cannot turn a refusal into a pass.
pub fn diagnose(
    provider: &Provider,
    secrets: &[Secret],
    request: &Request<'_>,
    now: SystemTime,
    error: &VerifyError,
) -> Option<Hint> {
    let case = Case { provider, secrets, request: *request, now };
    match error {
        VerifyError::TooOld { .. } | VerifyError::TooNew { .. } => case.time(),
        VerifyError::BadSignature => {
            // A secret that the provider cannot decode may be one that the sender does not decode.
            let Ok(verifier) = provider.verifier(secrets.to_vec()) else {
                return secret::diagnose(&case);
            };
            body::diagnose(&case, &verifier)
                .or_else(|| {
                    Some(Hint { is_proven: !case.has_public_key(), ..secret::diagnose(&case)? })
                })
                .or_else(|| url::diagnose(&case, &verifier))
                .or_else(|| case.other_provider())
        }
        _ => case.other_provider(),
    }
}

struct Case<'a> {
    provider: &'a Provider,
    secrets: &'a [Secret],
    request: Request<'a>,
    now: SystemTime,
}

impl Case<'_> {
    /// Whether the signature matches, whatever its time: captured requests are mostly old.
    fn matches(&self, verifier: &Verifier, request: &Request<'_>) -> bool {
        let result = verifier.verify(request, self.now);
        matches!(result, Ok(_) | Err(VerifyError::TooOld { .. } | VerifyError::TooNew { .. }))
    }

    fn matches_as(&self, provider: &Provider, secret: Secret) -> bool {
        provider.verifier([secret]).is_ok_and(|verifier| self.matches(&verifier, &self.request))
    }

    /// Whether a secret cannot make the signatures that it checks. Anyone may know such a key, and
    /// could sign with it as if it were a shared secret.
    fn has_public_key(&self) -> bool {
        self.secrets.iter().any(|secret| {
            let secret = || [secret.clone().expires_at(self.now + Duration::from_secs(1))];
            let Ok(signer) = self.provider.signer(secret()) else { return true };
            // A scheme that needs more than a bare body to sign is one with a shared secret.
            let Ok(signed) = signer.sign(&Message::new("id", self.now, b"{}")) else {
                return false;
            };
            let request = Request::new(&signed.headers, signed.body.as_deref().unwrap_or(b"{}"));
            let verifier = self.provider.verifier(secret());
            verifier.is_ok_and(|it| {
                matches!(it.verify(&request, self.now), Err(VerifyError::BadSignature))
            })
        })
    }

    fn other_provider(&self) -> Option<Hint> {
        let name = self.provider.name();
        let is_other = |other: &Provider| other.name() != name;
        let passes = |other: &Provider| {
            self.secrets.iter().any(|secret| self.matches_as(other, secret.clone()))
        };
        let likely = providers::identify(&self.request).filter(is_other);
        let mut others = likely.iter().cloned().chain(providers::all()).filter(is_other);
        let proven = others.find(passes);
        let text = if let Some(other) = &proven {
            format!("the signature is good for the provider {}, not {name}", other.name())
        } else {
            // Some providers share their headers, so look-alikes count only if ours are absent.
            let is_absent = |header: &String| self.request.header(header).is_none();
            let is_foreign = self.provider.secret_headers().iter().all(is_absent)
                && !self.provider.inspect(&self.request).problems.is_empty();
            let other = likely
                .filter(|other| is_foreign && other.inspect(&self.request).problems.is_empty())?;
            format!("the request looks like one from the provider {}, not {name}", other.name())
        };
        Some(Hint {
            is_proven: proven.is_some() && !self.has_public_key(),
            ..Hint::new(Mistake::OtherProvider, text)
        })
    }

    fn time(&self) -> Option<Hint> {
        let signed_at = self.provider.inspect(&self.request).signed_at?;
        let ratio = to_unix_micros(signed_at) as f64 / to_unix_micros(self.now) as f64;
        let is_near = |factor: f64| (ratio / factor - 1.0).abs() < 0.5;
        let unit = |sent, wanted| {
            let name = self.provider.name();
            let text = format!("the signed time is in {sent}, but {name} counts {wanted}");
            Some(Hint::new(Mistake::TimeUnit, text))
        };
        if is_near(1000.0) {
            return unit("milliseconds", "seconds");
        }
        if is_near(0.001) {
            return unit("seconds", "milliseconds");
        }
        let text = match self.now.duration_since(signed_at) {
            Ok(age) => format!(
                "the signature is good but {} old: clock skew, or an old request sent again",
                size(age)
            ),
            Err(early) => format!(
                "the signature is good but {} in the future: clock skew",
                size(early.duration())
            ),
        };
        Some(Hint::new(Mistake::ClockSkew, text))
    }
}

fn size(distance: Duration) -> String {
    match distance.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{seconds} s (about {} min)", (seconds + 30) / 60),
        seconds @ ..172_800 => format!("{seconds} s (about {} h)", (seconds + 1_800) / 3_600),
        seconds => format!("{seconds} s (about {} days)", (seconds + 43_200) / 86_400),
    }
}
