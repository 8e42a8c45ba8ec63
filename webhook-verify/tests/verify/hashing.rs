//! Both ways of hashing: by `sha1` and `sha2`, and by AWS-LC where SHA instructions are missing.

use std::process::Command;

use base64::prelude::*;
use hmac::{Hmac, KeyInit};
use sha2::{Digest, Sha256};
use webhook_core::{Message, Request, Secret};
use webhook_verify::{Hash, HmacScheme};

use crate::support::{Sent, now};

const KEY: &str = "a key for the tests of hashing";
/// AWS-LC takes up to this much content in one piece, and streams more.
const GATHERED: usize = 16 << 10;

fn body(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at % 251) as u8).collect()
}

fn expected<M: KeyInit + hmac::Mac>(content: &[u8]) -> String {
    let mac = M::new_from_slice(KEY.as_bytes()).unwrap();
    hex::encode(mac.chain_update(content).finalize().into_bytes())
}

#[test]
fn content_of_any_length_gets_its_hmac_and_its_digest() {
    // The limit falls before, inside and after the pieces around the body.
    for len in [0, 1, 5 * GATHERED].into_iter().chain(GATHERED - 6..=GATHERED + 1) {
        let body = body(len);
        let content = [b"<<", &body[..], b"POST"].concat();
        for (hash, wanted) in [
            (Hash::Sha1, expected::<Hmac<sha1::Sha1>>(&content)),
            (Hash::Sha256, expected::<Hmac<Sha256>>(&content)),
        ] {
            let scheme = HmacScheme::new("X-Mac", "<<{body}{method}").hash(hash);
            let signer = scheme.provider("p").unwrap().build().unwrap().signer([Secret::new(KEY)]);
            let signed = signer.unwrap().sign(&Message::new("id", now(), &body)).unwrap();
            assert_eq!(signed.headers, [("X-Mac".to_owned(), wanted)], "{hash:?} of {len}");
        }
        let token = Sent::signed("netlify", &body).header("X-Webhook-Signature");
        let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
        let digest = hex::encode(Sha256::digest(&body));
        assert!(String::from_utf8(claims).unwrap().contains(&digest), "{len}");
    }
}

#[test]
fn only_aws_lc_allocates_and_only_for_long_content() {
    let provider = HmacScheme::new("X-Mac", "{body}").provider("p").unwrap().build().unwrap();
    let verifier = provider.verifier([Secret::new(KEY)]).unwrap();
    let [short, long] = [GATHERED, GATHERED + 1].map(body).map(|body| {
        let headers = [("X-Mac", expected::<Hmac<Sha256>>(&body))];
        let check = || assert!(verifier.verify(&Request::new(&headers, &body), now()).is_ok());
        allocation_counter::measure(check).count_total
    });
    assert_eq!(short, 0);
    // In the run below, this allocation is what shows that AWS-LC did the work.
    match std::env::var_os("OPENSSL_ia32cap") {
        Some(_) => assert_eq!(long, 1),
        #[cfg(target_arch = "x86_64")]
        None if is_x86_feature_detected!("sha") => assert_eq!(long, 0),
        None => assert!(long <= 1),
    }
}

#[test]
fn the_same_holds_with_sha_instructions_turned_off() {
    let tests = [
        "bounds::a_check_allocates_nothing",
        "fetched::every_vector_gets_its_verdict",
        "hashing::content_of_any_length_gets_its_hmac_and_its_digest",
        "hashing::only_aws_lc_allocates_and_only_for_long_content",
        "vectors::every_vector_gets_its_verdict_and_its_id",
    ];
    let mut child = Command::new(std::env::current_exe().unwrap());
    let child = child.env("OPENSSL_ia32cap", ":~0x20000000").arg("--exact").args(tests);
    let report = String::from_utf8(child.output().unwrap().stdout).unwrap();
    assert!(report.contains(&format!("ok. {} passed", tests.len())), "{report}");
}
