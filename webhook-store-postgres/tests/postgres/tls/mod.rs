//! What a URL and its environment ask for, and what the store and `psql` make of it.

mod certificates;
mod rig;
mod tunnel;

use self::certificates::{Authority, HOST, SERIAL};
use self::rig::Libpq::{Agrees, Gives, Varies};
use self::rig::Outcome::{self, Plain, Refused, Tls12, Tls13};
use self::rig::{Rig, serve_parent};

const STRANGER: Outcome = Refused("UnknownIssuer");
const WRONG_NAME: Outcome = Refused("not valid for name");
const NO_TLS: Outcome = Refused("does not support TLS");

/// A server whose authority is in `ours`, beside the files that the tables name.
fn certified(settings: &[(&str, &str)]) -> Rig {
    let (ours, other) = (Authority::new("Ours"), Authority::new("Other"));
    let (root, other_root) = (ours.identity().certificate, other.identity().certificate);
    let rig = Rig::start(Some((&ours.issue(HOST), &root)), settings);
    let (client, stranger) = (ours.issue("certified"), other.issue("certified"));
    for (name, text) in [
        ("ours", &root),
        ("other", &other_root),
        ("both", &format!("{other_root}{root}")),
        ("junk", &"tulip".to_owned()),
        ("revoked", &ours.revoke(SERIAL, 4000)),
        ("unrevoked", &ours.revoke(SERIAL + 1, 4000)),
        ("outdated", &ours.revoke(SERIAL + 1, 2001)),
        ("client.crt", &client.certificate),
        ("client.key", &client.key),
        ("stranger.crt", &stranger.certificate),
        ("stranger.key", &stranger.key),
        ("trusting/.postgresql/root.crt", &root),
        ("trusting/.postgresql/postgresql.crt", &client.certificate),
        ("trusting/.postgresql/postgresql.key", &client.key),
        ("wary/.postgresql/root.crt", &other_root),
        ("revoking/.postgresql/root.crt", &root),
        ("revoking/.postgresql/root.crl", &ours.revoke(SERIAL, 4000)),
    ] {
        rig.write(name, text);
    }
    rig
}

#[test]
fn a_file_of_roots_is_checked_in_every_mode_and_trusted_alone() {
    serve_parent();
    certified(&[]).check(&[
        ("", Tls13, Agrees),
        ("?sslmode=disable&sslrootcert=other", Plain, Agrees),
        ("?sslmode=require", Tls13, Agrees),
        ("?sslmode=require&sslrootcert=ours&host=wrong.test", Tls13, Agrees),
        ("?sslmode=require&sslrootcert=other", STRANGER, Agrees),
        ("?ssl=true&sslrootcert=other", STRANGER, Agrees),
        ("?sslmode=verify-ca&sslrootcert=both&host=wrong.test", Tls13, Agrees),
        ("?sslmode=verify-ca&sslrootcert=other&host=wrong.test", STRANGER, Agrees),
        ("?sslmode=verify-full&sslrootcert=ours", Tls13, Agrees),
        ("?sslmode=verify-full&sslrootcert=ours&host=wrong.test", WRONG_NAME, Agrees),
        ("?sslmode=verify-full&sslrootcert=ours&host=127.0.0.1", WRONG_NAME, Agrees),
        ("?ssl-mode=require&ssl-ca=other", STRANGER, Agrees),
        // The system's roots vouch for the server here, and must not count.
        ("SSL_CERT_FILE=ours ?sslmode=verify-full&sslrootcert=other", STRANGER, Agrees),
        ("SSL_CERT_FILE=ours ?sslmode=require&sslrootcert=other", STRANGER, Agrees),
        ("SSL_CERT_FILE=ours ?sslmode=verify-ca", Refused("`sslrootcert=FILE`"), Agrees),
        ("?sslmode=require&sslrootcert=junk", Refused("`sslrootcert` is not valid"), Agrees),
        ("?sslmode=require&sslrootcert=tulip", Refused("cannot read `sslrootcert`"), Gives(Tls13)),
        ("PGSSLROOTCERT=other ?sslmode=require", STRANGER, Agrees),
        ("PGSSLROOTCERT=other ?sslmode=require&sslrootcert=ours", Tls13, Agrees),
        ("HOME=wary ?sslmode=require", STRANGER, Agrees),
        ("HOME=wary SSL_CERT_FILE=ours ?sslmode=verify-full", STRANGER, Agrees),
        ("HOME=trusting ?sslmode=verify-full", Tls13, Agrees),
        // `prefer` and `allow` take plain text, but never TLS with the wrong certificate.
        ("?sslrootcert=ours", Tls13, Agrees),
        ("?sslrootcert=other", Plain, Agrees),
        ("?sslrootcert=other&user=encrypted", STRANGER, Agrees),
        ("?sslrootcert=ours&user=unencrypted", Plain, Agrees),
        ("?sslmode=allow", Plain, Agrees),
        ("?sslmode=allow&user=encrypted", Tls13, Agrees),
        ("?sslmode=allow&user=encrypted&sslrootcert=other", STRANGER, Agrees),
    ]);
}

#[test]
fn the_systems_roots_come_with_full_verification() {
    serve_parent();
    certified(&[]).check(&[
        ("SSL_CERT_FILE=ours ?sslrootcert=system", Tls13, Varies),
        ("SSL_CERT_FILE=ours ?sslrootcert=system&sslmode=verify-full", Tls13, Varies),
        ("SSL_CERT_FILE=ours ?sslrootcert=system&host=wrong.test", WRONG_NAME, Varies),
        ("SSL_CERT_FILE=ours ?sslrootcert=system&sslmode=require", Refused("verify-full"), Varies),
        ("SSL_CERT_FILE=other ?sslrootcert=system", STRANGER, Varies),
        ("SSL_CERT_FILE=other PGSSLROOTCERT=system", STRANGER, Varies),
        ("SSL_CERT_FILE=junk ?sslrootcert=system", Refused("`SSL_CERT_FILE`"), Varies),
        ("SSL_CERT_FILE=ours ?sslmode=verify-full", Tls13, Gives(Refused(""))),
        ("SSL_CERT_FILE=other ?sslmode=verify-full", STRANGER, Agrees),
        ("SSL_CERT_FILE=ours ?sslmode=require&channel_binding=require", Tls13, Varies),
        ("SSL_CERT_FILE=other ?sslmode=require&channel_binding=require", STRANGER, Varies),
        ("PGCHANNELBINDING=require ?sslrootcert=ours&host=wrong.test", WRONG_NAME, Varies),
        ("?channel_binding=require&sslmode=disable", Refused("`channel_binding`"), Agrees),
        ("?channel_binding=prefer", Tls13, Agrees),
    ]);
}

#[test]
fn a_server_without_tls_is_refused_by_all_that_ask_for_it() {
    serve_parent();
    let sockets = tempfile::tempdir_in("/tmp").unwrap();
    // Under root, the server is another user.
    let open = std::os::unix::fs::PermissionsExt::from_mode(0o777);
    std::fs::set_permissions(&sockets, open).unwrap();
    let rig = Rig::start(None, &[("unix_socket_directories", sockets.path().to_str().unwrap())]);
    rig.write("ours", &Authority::new("Ours").identity().certificate);
    let socket = |query: &str| format!("?{query}&host={}", sockets.path().display());
    rig.check(&[
        ("", Plain, Agrees),
        ("?sslrootcert=ours", Plain, Agrees),
        ("?sslmode=require", NO_TLS, Agrees),
        ("?sslmode=verify-full&sslrootcert=ours", NO_TLS, Agrees),
        ("?ssl=true", NO_TLS, Agrees),
        ("?requiressl=1", NO_TLS, Agrees),
        ("?requiressl=0", Plain, Agrees),
        ("SSL_CERT_FILE=ours ?channel_binding=require", NO_TLS, Agrees),
        ("SSL_CERT_FILE=ours PGCHANNELBINDING=require", NO_TLS, Agrees),
        ("SSL_CERT_FILE=ours ?sslrootcert=system", NO_TLS, Varies),
        ("PGSSLMODE=require", NO_TLS, Agrees),
        ("PGSSLMODE=require ?sslmode=disable", Plain, Agrees),
        ("PGSSLMODE=disable ?ssl=true", NO_TLS, Agrees),
        ("PGSSLMODE=requier", Refused("`PGSSLMODE`"), Agrees),
        ("PGSSLMODE=", Plain, Gives(Refused(""))),
        ("PGREQUIRESSL=1", NO_TLS, Agrees),
        ("PGREQUIRESSL=1 ?sslmode=prefer", Plain, Agrees),
        ("?sslmode=", Refused("`sslmode`"), Agrees),
        ("?sslMode=verify-full", Refused("`sslMode`"), Agrees),
        ("?ssl=1", Refused("`ssl`"), Agrees),
        ("?ssl=true&sslmode=disable", Refused("`ssl`"), Gives(Plain)),
        ("?channel_binding=required", Refused("`channel_binding`"), Agrees),
        ("?sslnegotiation=direct", Refused("`sslnegotiation`"), Agrees),
        (&socket("sslmode=require&hostaddr="), Plain, Agrees),
        (&socket("sslmode=require"), NO_TLS, Agrees),
        (&socket("channel_binding=require&hostaddr="), Refused("Unix socket"), Agrees),
    ]);
}

#[test]
fn every_other_protection_is_given_or_refused_by_name() {
    serve_parent();
    certified(&[]).check(&[
        ("?sslmode=require&sslrootcert=ours&sslcrl=unrevoked", Tls13, Agrees),
        ("?sslmode=require&sslrootcert=ours&sslcrl=revoked", Refused("Revoked"), Agrees),
        ("?sslmode=require&sslrootcert=ours&sslcrl=outdated", Refused("expired"), Agrees),
        ("PGSSLCRL=revoked ?ssl=true&sslrootcert=ours&host=wrong.test", Refused("Revoked"), Agrees),
        ("HOME=revoking ?sslmode=require", Refused("Revoked"), Agrees),
        ("?sslmode=require&sslcrl=revoked", Refused("`sslcrl`"), Gives(Tls13)),
        ("?sslcrldir=tulip", Refused("`sslcrldir`"), Gives(Tls13)),
        ("?user=certified&sslcert=client.crt&sslkey=client.key", Tls13, Agrees),
        ("HOME=trusting ?user=certified", Tls13, Agrees),
        ("?ssl=true&sslcert=stranger.crt&sslkey=stranger.key", Refused("`sslcert`"), Agrees),
        ("?ssl=true&sslcert=client.crt&sslkey=stranger.key", Refused("its key"), Agrees),
        ("?ssl=true&sslcert=client.crt", Refused("`sslkey=FILE`"), Agrees),
        ("HOME=trusting ?ssl=true&user=certified&sslcertmode=disable", Refused("28000"), Agrees),
        ("?sslcertmode=require", Refused("`sslcertmode`"), Agrees),
        ("?ssl_max_protocol_version=TLSv1.2", Tls12, Agrees),
        ("?ssl_min_protocol_version=TLSv1.3", Tls13, Agrees),
        ("?ssl_min_protocol_version=tulip", Refused("`ssl_min_protocol_version`"), Agrees),
        (
            "?sslmode=verify-full&sslrootcert=ours&ssl=true&host=wrong.test",
            WRONG_NAME,
            Gives(Tls13),
        ),
        ("?gssencmode=require", Refused("`gssencmode`"), Agrees),
        ("PGGSSENCMODE=require", Refused("`PGGSSENCMODE`"), Agrees),
        ("?require_auth=scram-sha-256", Refused("`require_auth`"), Agrees),
        ("PGREQUIREAUTH=scram-sha-256", Refused("`PGREQUIREAUTH`"), Varies),
        ("?requirepeer=tulip", Refused("`requirepeer`"), Gives(Tls13)),
        ("PGSERVICE=tulip", Refused("`PGSERVICE`"), Agrees),
        ("?target_session_attrs=standby", Refused("`target_session_attrs`"), Agrees),
        ("?target_session_attrs=read-write&gssencmode=disable&sslsni=0", Tls13, Agrees),
        (
            "?connect_timeout=100&keepalives=1&keepalives_idle=30&client_encoding=UTF8",
            Tls13,
            Agrees,
        ),
        ("?sslcompression=0&fallback_application_name=a&options=-c%20geqo%3Doff", Tls13, Agrees),
    ]);
}

#[test]
fn a_server_below_the_lowest_version_is_refused() {
    serve_parent();
    certified(&[("ssl_max_protocol_version", "TLSv1.2")]).check(&[
        ("?sslmode=verify-full&sslrootcert=ours", Tls12, Agrees),
        ("?sslmode=require&ssl_min_protocol_version=TLSv1.3", Refused("TLS versions"), Agrees),
        ("PGSSLMINPROTOCOLVERSION=TLSv1.3 ?sslmode=require", Refused("TLS versions"), Agrees),
    ]);
}

#[test]
fn a_self_signed_certificate_is_its_own_root_until_it_expires() {
    serve_parent();
    let start = |year| {
        let identity = Authority::until(HOST, year).identity();
        let rig = Rig::start(Some((&identity, &identity.certificate)), &[]);
        rig.write("itself", &identity.certificate);
        rig.write("namesake", &Authority::new(HOST).identity().certificate);
        rig
    };
    start(4000).check(&[
        ("?sslmode=verify-full&sslrootcert=itself", Tls13, Agrees),
        ("?sslmode=require&sslrootcert=itself&host=wrong.test", Tls13, Agrees),
        ("?sslmode=verify-full&sslrootcert=itself&host=wrong.test", WRONG_NAME, Agrees),
        ("?sslmode=require&sslrootcert=namesake", Refused("`sslrootcert`"), Agrees),
    ]);
    start(2001).check(&[("?sslmode=require&sslrootcert=itself", Refused("expired"), Agrees)]);
}

#[test]
fn a_certificate_that_rustls_cannot_use_is_refused_with_the_remedy() {
    serve_parent();
    let authority = Authority::new("Ours");
    let root = authority.identity().certificate;
    let rig = Rig::start(Some((&authority.issue_without_names(), &root)), &[]);
    rig.write("ours", &root);
    rig.check(&[
        ("?sslmode=verify-full&sslrootcert=ours", Refused("use `verify-ca`"), Gives(Tls13)),
        ("?sslmode=verify-ca&sslrootcert=ours", Tls13, Agrees),
    ]);

    // `openssl x509 -req` made this, with no extensions. The file holds its key too.
    let both = include_str!("version_1.pem");
    let first = certificates::Identity { certificate: both.into(), key: both.into() };
    let rig = Rig::start(Some((&first, &root)), &[]);
    rig.write("itself", both);
    rig.check(&[
        ("", Refused("version 1"), Gives(Tls13)),
        ("?sslmode=require", Refused("version 1"), Gives(Tls13)),
        ("?sslmode=verify-ca&sslrootcert=itself", Refused("version 1"), Gives(Tls13)),
    ]);
}
