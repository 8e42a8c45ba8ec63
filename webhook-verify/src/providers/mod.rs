//! The providers, each as a function from its secrets to a [`Verifier`].

pub mod catalogue;
#[cfg(feature = "fetched")]
pub mod fetched;
mod handshakes;
mod notes;

use std::cmp::Reverse;
use std::sync::LazyLock;

use webhook_core::{Provider, Request, Secret, SecretError, Trust, Verifier};

pub use self::notes::{Note, Topic, notes, notes_on};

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

        /// Every provider in the catalogue, by name. Discord, SendGrid and Wise need `asymmetric`.
        /// Those of the feature `fetched` are only described: that module makes their verifiers.
        pub fn all() -> Vec<Provider> {
            static ALL: LazyLock<Vec<Provider>> = LazyLock::new(|| {
                let mut all = vec![$($(#[$gate])? catalogue::$name()),*];
                #[cfg(feature = "fetched")]
                all.extend(fetched::described());
                all.sort_by(|one, other| one.name().cmp(other.name()));
                all
            });
            ALL.clone()
        }
    };
}

providers! {
    adyen,
    adyen_platform,
    airwallex,
    anthropic,
    basic,
    bitbucket,
    braintree,
    calendly,
    chargebee,
    checkout,
    clerk,
    coinbase_commerce,
    #[cfg(feature = "asymmetric")]
    discord,
    #[cfg(feature = "asymmetric")]
    discord_interactions,
    docusign,
    dropbox,
    flutterwave,
    gitea,
    github,
    gitlab,
    gitlab_signed,
    gocardless,
    hubspot,
    intercom,
    lemonsqueezy,
    line,
    linear,
    mailgun,
    mercadopago,
    meta,
    mollie,
    mux,
    netlify,
    notion,
    openai,
    paddle,
    pagerduty,
    paystack,
    polar,
    quickbooks,
    razorpay,
    replicate,
    resend,
    #[cfg(feature = "asymmetric")]
    sendgrid,
    sentry,
    shopify,
    slack,
    square,
    standard,
    stripe,
    supabase,
    svix,
    telegram,
    token,
    trello,
    twilio,
    twitch,
    typeform,
    vercel,
    #[cfg(feature = "asymmetric")]
    wise,
    woocommerce,
    workos,
    xero,
    zendesk,
    zoom,
}

/// The provider that has this name, in any letter case.
pub fn by_name(name: &str) -> Option<Provider> {
    all().into_iter().find(|provider| provider.name().eq_ignore_ascii_case(name.trim()))
}

/// So many senders use these that they point to none.
const COMMON_HEADERS: [&str; 6] = [
    "authorization",
    "idempotency-key",
    "request-id",
    "x-event-name",
    "x-request-id",
    "x-webhook-id",
];
/// Other senders use the headers of these, and nothing in a request says which.
const GENERAL: [&str; 4] = ["basic", "standard", "svix", "token"];

/// The provider that most likely sent a request, judged by its shape alone. It checks nothing, so
/// it is for people who debug and never for choosing a verifier.
pub fn identify(request: &Request<'_>) -> Option<Provider> {
    let rank = |provider: &Provider| {
        let found = provider.inspect(request);
        let is_complete = found.problems.is_empty();
        let is_telling = |name: &&String| !COMMON_HEADERS.contains(&name.as_str());
        let is_there = |name: &String| request.header(name).is_some();
        // A password often comes beside a signature, and then says less about the sender.
        let is_signed = provider.secret_headers().iter().filter(is_telling).any(is_there);
        let known = provider.known_headers();
        let is_hinted = known.iter().filter(is_telling).any(is_there);
        let present = known.iter().filter(|name| is_there(name)).count();
        // Google's token also fits `token`, but names its issuer.
        let names_itself = is_complete && provider.trust() != Trust::Secret;
        let score = present
            + 2 * usize::from(is_signed)
            + 2 * usize::from(is_complete)
            + usize::from(names_itself);
        // Of two that fit, take the one that expects fewer headers that are not there.
        let fit =
            (Reverse(known.len()), found.event_type.is_some(), GENERAL.contains(&provider.name()));
        (is_hinted || is_complete).then_some((score, fit))
    };
    let ranked = all().into_iter().filter_map(|provider| Some((rank(&provider)?, provider)));
    ranked.min_by_key(|(rank, _)| Reverse(*rank)).map(|(_, provider)| provider)
}
