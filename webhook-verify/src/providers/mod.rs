//! The providers, each as a function from its secrets to a [`Verifier`].

pub mod catalogue;
mod handshakes;

use std::cmp::Reverse;

use webhook_core::{Provider, Request, Secret, SecretError, Verifier};

macro_rules! providers {
    ($($(#[$gate:meta])? $name:ident,)*) => {
        $(
            $(#[$gate])?
            #[doc = concat!("Verifies requests from [`catalogue::", stringify!($name), "`].")]
            pub fn $name(
                secrets: impl IntoIterator<Item = Secret>,
            ) -> Result<Verifier, SecretError> {
                catalogue::$name().verifier(secrets)
            }
        )*

        /// Every provider in the catalogue, by name. Discord and SendGrid need `asymmetric`.
        pub fn all() -> Vec<Provider> {
            vec![$($(#[$gate])? catalogue::$name()),*]
        }
    };
}

providers! {
    adyen,
    adyen_platform,
    #[cfg(feature = "asymmetric")]
    discord,
    #[cfg(feature = "asymmetric")]
    discord_interactions,
    github,
    gitlab,
    gitlab_signed,
    hubspot,
    lemonsqueezy,
    linear,
    mailgun,
    meta,
    mux,
    paddle,
    pagerduty,
    razorpay,
    #[cfg(feature = "asymmetric")]
    sendgrid,
    shopify,
    slack,
    square,
    standard,
    stripe,
    svix,
    twilio,
    workos,
    zoom,
}

/// The provider that has this name, in any letter case.
pub fn by_name(name: &str) -> Option<Provider> {
    all().into_iter().find(|provider| provider.name().eq_ignore_ascii_case(name.trim()))
}

/// So many senders use these that they point to none.
const COMMON_HEADERS: [&str; 3] = ["idempotency-key", "x-event-name", "x-webhook-id"];

/// The provider that most likely sent a request, judged by its shape alone. It checks nothing, so
/// it is for people who debug and never for choosing a verifier.
pub fn identify(request: &Request<'_>) -> Option<Provider> {
    let present = |names: &[String]| names.iter().filter(|n| request.header(n).is_some()).count();
    let rank = |provider: &Provider| {
        let is_complete = provider.inspect(request).problems.is_empty();
        let is_signed = present(provider.secret_headers()) > 0;
        let known = provider.known_headers();
        let is_telling = |name: &String| !COMMON_HEADERS.contains(&name.as_str());
        let is_hinted = known.iter().any(|name| is_telling(name) && request.header(name).is_some());
        let score = present(known) + 2 * usize::from(is_signed) + 2 * usize::from(is_complete);
        // Of two that fit, take the one that expects fewer headers that are not there.
        (is_hinted || is_complete).then_some((score, Reverse(known.len())))
    };
    let ranked = all().into_iter().filter_map(|provider| Some((rank(&provider)?, provider)));
    ranked.min_by_key(|(rank, _)| Reverse(*rank)).map(|(_, provider)| provider)
}
