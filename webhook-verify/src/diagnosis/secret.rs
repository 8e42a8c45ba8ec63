//! What happens to a secret between the provider's page and the code.

use std::time::{Duration, SystemTime};

use webhook_core::Secret;

use super::{Case, Hint, Mistake};
use crate::encoding::base64_key;

pub(super) fn diagnose(case: &Case<'_>) -> Option<Hint> {
    case.secrets.iter().zip(1..).find_map(|(secret, number)| {
        let mut others = others(secret, case.now).into_iter();
        let (_, mistake, text) =
            others.find(|(other, ..)| case.matches_as(case.provider, other.clone()))?;
        Some(Hint::new(mistake, format!("secret {number} {text}")))
    })
}

/// What the sender may have used instead, with the end of a sentence about our secret.
fn others(secret: &Secret, now: SystemTime) -> Vec<(Secret, Mistake, &'static str)> {
    let text = secret.expose().trim();
    let revived = secret.clone().expires_at(now + Duration::from_secs(1));
    let mut others = vec![(revived, Mistake::SecretExpired, "matches, but it has expired")];
    let unquoted = text.trim_matches(['"', '\'', '“', '”', '‘', '’']);
    let cleaned = [
        (secret.expose(), Secret::new(text), "has stray white space around it"),
        (text, Secret::new(unquoted), "has stray quotes around it"),
    ];
    let changed = cleaned.into_iter().filter(|(before, after, _)| *before != after.expose());
    others.extend(changed.map(|(_, after, cause)| (after, Mistake::SecretText, cause)));
    let padded = ["\n", "\r\n", "\r", " ", "\t"].map(|space| format!("{text}{space}"));
    others.extend(padded.into_iter().chain([format!(" {text}"), format!(" {text} ")]).map(
        |padded| {
            let cause = "matches with stray white space, which the sender's copy of it must have";
            (Secret::untrimmed(padded), Mistake::SecretText, cause)
        },
    ));

    let after_prefix = text.split_once('_').map_or(text, |(_, rest)| rest);
    let after_prefixes = text.rsplit('_').next().unwrap_or(text);
    let keys = [
        (
            Some(text.into()),
            "was used by the sender as plain text, but this provider decodes it; give that whole \
             text encoded instead, which is in base64 for Standard Webhooks and in hex for Adyen",
        ),
        (
            Some(after_prefix.into()),
            "was used by the sender without its prefix and not decoded, which is the wrong decoding",
        ),
        (
            Some(after_prefixes.into()),
            "was used by the sender without its prefix and not decoded, which is the wrong decoding",
        ),
        (
            Some(format!("whsec_{text}").into()),
            "lacks its \"whsec_\" prefix, which is part of the key",
        ),
        (
            hex::decode(after_prefixes).ok(),
            "was hex-decoded by the sender, which is the wrong decoding",
        ),
        (
            base64_key(after_prefixes).ok(),
            "was base64-decoded by the sender, which is the wrong decoding",
        ),
    ];
    others.extend(keys.into_iter().filter_map(|(key, cause): (Option<Vec<u8>>, _)| {
        Some((Secret::from_key(&key?), Mistake::SecretDecoding, cause))
    }));
    others
}
