use serde_json::json;
use webhook_core::{Request, Secret, SignError};

use super::{Algorithm, Purpose};
use crate::content::Values;
use crate::encoding::from_base64_url;
use crate::json::{members, scalar};
use crate::layout::{Found, Layout};
use crate::mac::{Mac, hex_sha256};
use crate::{Encoding, Hash, SecretEncoding};

const ISSUER: &str = "netlify";

/// A JSON Web Token under HS256, whose claims hold the body's digest.
pub(crate) struct Netlify;

fn parts(token: &[u8]) -> Option<[&[u8]; 3]> {
    Vec::from_iter(token.splitn(4, |&byte| byte == b'.')).try_into().ok()
}

fn has_members<const N: usize>(part: &[u8], names: [&str; N], wanted: [&str; N]) -> bool {
    let json = from_base64_url(part).unwrap_or_default();
    members(&json, names).is_some_and(|found| {
        found
            .into_iter()
            .zip(wanted)
            .all(|(it, wanted)| it.and_then(scalar).as_deref() == Some(wanted))
    })
}

fn digest(values: &Values<'_>) -> String {
    hex_sha256(values.request.body())
}

impl Algorithm for Netlify {
    type Key = Mac;

    fn key(&self, secret: &Secret, _: Purpose) -> Result<Mac, &'static str> {
        Ok(Mac::new(Hash::Sha256, &SecretEncoding::Text.key(secret)?))
    }

    fn can_read(&self, layout: &Layout, request: &Request<'_>) -> bool {
        layout.signature.read(request).ok().and_then(parts).is_some()
    }

    fn complaint(&self, _: &Layout, _: &Request<'_>) -> &'static str {
        "it is not a JSON Web Token"
    }

    /// The token never chooses the algorithm, and nothing in it is parsed before its HMAC is good.
    fn matches(&self, key: &Mac, _: &Layout, found: &Found<'_>) -> bool {
        parts(found.header).is_some_and(|[head, claims, signature]| {
            let signed = &found.header[..head.len() + 1 + claims.len()];
            key.matches(Encoding::Base64Url.decode(signature), |sink| sink(signed))
                && has_members(head, ["alg"], ["HS256"])
                && has_members(claims, ["iss", "sha256"], [ISSUER, &digest(&found.values)])
        })
    }

    fn sign(&self, key: &Mac, _: &Layout, values: &Values<'_>) -> Result<String, SignError> {
        let parts = [
            json!({ "alg": "HS256", "typ": "JWT" }),
            json!({ "iss": ISSUER, "sha256": digest(values) }),
        ];
        let signed =
            parts.map(|it| Encoding::Base64Url.encode(it.to_string().as_bytes())).join(".");
        let signature = key.sign(|sink| sink(signed.as_bytes()));
        Ok(format!("{signed}.{}", Encoding::Base64Url.encode(signature.as_bytes())))
    }
}
