//! Hashing by AWS-LC, for processors that have no SHA instructions.
//!
//! On those, `sha1` and `sha2` fall back on portable code, while AWS-LC has vector code. Where the
//! instructions exist both use them, and AWS-LC would only add the cost of [`Gathered`].

use std::sync::LazyLock;

use aws_lc_rs::{digest, hmac};

use crate::encoding::Signature;
use crate::mac::{Hash, Sink};

/// The most content that is hashed without an allocation. A larger buffer would take a noticeable
/// time to clear, and hashing more than this takes far longer than one allocation does.
const LARGEST_GATHERED: usize = 16 << 10;

/// AWS-LC obeys `OPENSSL_ia32cap`, which hides a processor's features, and `sha2` does not. So it
/// is also chosen wherever that is set, which lets any machine test and measure this path.
static IS_CHOSEN: LazyLock<bool> =
    LazyLock::new(|| !has_sha_instructions() || std::env::var_os("OPENSSL_ia32cap").is_some());

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
fn has_sha_instructions() -> bool {
    std::arch::is_x86_feature_detected!("sha")
}

#[cfg(target_arch = "aarch64")]
fn has_sha_instructions() -> bool {
    std::arch::is_aarch64_feature_detected!("sha2")
}

#[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
fn has_sha_instructions() -> bool {
    false
}

pub(crate) fn is_chosen() -> bool {
    *IS_CHOSEN
}

/// The key, if AWS-LC is to compute this HMAC.
pub(crate) fn key(hash: Hash, key: &[u8]) -> Option<hmac::Key> {
    let algorithm = match hash {
        Hash::Sha1 => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        Hash::Sha256 => hmac::HMAC_SHA256,
        // `sha2` has vector code of its own for this one.
        Hash::Sha512 => return None,
    };
    is_chosen().then(|| hmac::Key::new(algorithm, key))
}

// It is never inlined, so that callers which do not take this path have no buffer on their stack.
#[inline(never)]
pub(crate) fn sign(key: &hmac::Key, content: impl FnOnce(Sink<'_>)) -> Signature {
    let mut buffer = [0; LARGEST_GATHERED];
    let start = || hmac::Context::with_key(key);
    let tag = match gather(&mut buffer, content, start, hmac::Context::update) {
        Gathered::Whole(bytes) => hmac::sign(key, bytes),
        Gathered::Streamed(context) => context.sign(),
    };
    Signature::from_digest(tag.as_ref())
}

#[inline(never)]
pub(crate) fn sha256(content: impl FnOnce(Sink<'_>)) -> [u8; 32] {
    let mut buffer = [0; LARGEST_GATHERED];
    let start = || digest::Context::new(&digest::SHA256);
    let digest = match gather(&mut buffer, content, start, digest::Context::update) {
        Gathered::Whole(bytes) => digest::digest(&digest::SHA256, bytes),
        Gathered::Streamed(context) => context.finish(),
    };
    digest.as_ref().try_into().expect("a SHA-256 digest has 32 bytes")
}

/// AWS-LC allocates a context for content that comes in pieces, and nothing for one slice. So the
/// pieces are joined on the stack for as long as they fit.
enum Gathered<'a, C> {
    Whole(&'a [u8]),
    Streamed(C),
}

fn gather<C>(
    buffer: &mut [u8],
    content: impl FnOnce(Sink<'_>),
    start: impl Fn() -> C,
    update: fn(&mut C, &[u8]),
) -> Gathered<'_, C> {
    let (mut len, mut context) = (0, None);
    content(&mut |piece| match (&mut context, buffer[len..].get_mut(..piece.len())) {
        (Some(context), _) => update(context, piece),
        (None, Some(room)) => {
            room.copy_from_slice(piece);
            len += piece.len();
        }
        (None, None) => {
            let context = context.insert(start());
            update(context, &buffer[..len]);
            update(context, piece);
        }
    });
    context.map_or(Gathered::Whole(&buffer[..len]), Gathered::Streamed)
}
