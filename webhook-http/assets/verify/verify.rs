// cargo add base64 hmac@0.13 http sha2@0.11
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};

fn verify(secret: &str, headers: &http::HeaderMap, body: &[u8]) -> Option<()> {
    let header = |name| headers.get(name)?.to_str().ok();
    let decode = |text: &str| BASE64_STANDARD_NO_PAD.decode(text.trim_end_matches('=')).ok();
    let (id, sent) = (header("webhook-id")?, header("webhook-timestamp")?);
    let now = std::time::UNIX_EPOCH.elapsed().ok()?.as_secs();
    let key = decode(secret.split_once('_')?.1)?;
    let mac = Hmac::<sha2::Sha256>::new_from_slice(&key).ok()?;
    let mac = mac.chain_update(format!("{id}.{sent}.")).chain_update(body);
    let offered = header("webhook-signature")?.split(' ');
    let mut offered = offered.filter_map(|one| decode(one.strip_prefix("v1,")?));
    let is_signed = offered.any(|one| mac.clone().verify_slice(&one).is_ok());
    (is_signed && now.abs_diff(sent.parse().ok()?) <= 300).then_some(())
}
