//! Authorities and certificates made on the spot.

use rcgen::{
    BasicConstraints, CertificateParams, CertificateRevocationListParams, CertifiedIssuer, DnType,
    IsCa, KeyIdMethod, KeyPair, RevokedCertParams, date_time_ymd,
};

/// The only name in a server's certificate. URLs pair it with `hostaddr`, so it is never resolved.
pub(super) const HOST: &str = "db.test";

pub(super) const SERIAL: u64 = 7;

/// Both in PEM.
pub(super) struct Identity {
    pub(super) certificate: String,
    pub(super) key: String,
}

pub(super) struct Authority(CertifiedIssuer<'static, KeyPair>);

fn named(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([HOST.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

impl Authority {
    pub(super) fn new(name: &str) -> Self {
        Self::until(name, 4000)
    }

    pub(super) fn until(name: &str, year: i32) -> Self {
        let mut params = named(name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.not_after = date_time_ymd(year, 1, 1);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    /// Its own certificate, which is like one from `openssl req -x509`.
    pub(super) fn identity(&self) -> Identity {
        Identity { certificate: self.0.pem(), key: self.0.key().serialize_pem() }
    }

    pub(super) fn issue(&self, common_name: &str) -> Identity {
        let (mut params, key) = (named(common_name), KeyPair::generate().unwrap());
        params.serial_number = Some(SERIAL.into());
        let certificate = params.signed_by(&key, &self.0).unwrap().pem();
        Identity { certificate, key: key.serialize_pem() }
    }

    /// A certificate that has the host only as its common name.
    pub(super) fn issue_without_names(&self) -> Identity {
        let (mut params, key) = (named(HOST), KeyPair::generate().unwrap());
        params.subject_alt_names.clear();
        let certificate = params.signed_by(&key, &self.0).unwrap().pem();
        Identity { certificate, key: key.serialize_pem() }
    }

    /// A list that revokes one serial number, and holds until this year.
    pub(super) fn revoke(&self, serial: u64, year: i32) -> String {
        let long_ago = date_time_ymd(2000, 1, 1);
        let list = CertificateRevocationListParams {
            this_update: long_ago,
            next_update: date_time_ymd(year, 1, 1),
            crl_number: 1.into(),
            issuing_distribution_point: None,
            revoked_certs: vec![RevokedCertParams {
                serial_number: serial.into(),
                revocation_time: long_ago,
                reason_code: None,
                invalidity_date: None,
            }],
            key_identifier_method: KeyIdMethod::Sha256,
        };
        list.signed_by(&self.0).unwrap().pem().unwrap()
    }
}
