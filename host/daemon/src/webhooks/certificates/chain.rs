//! The host's own CA and certificate, and the steps by which they are replaced. Nothing here does I/O.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
/// A certificate is valid from this long before it was made, since the API server's clock may be behind.
const SKEW: Duration = Duration::from_secs(3600);
/// A CA lasts this many times as long as a certificate.
const CA_LIVES: u32 = 10;
/// A new CA is used this many polls after it was published, so that every replica and API server knows it.
const POLLS_BEFORE_USE: u32 = 2;
/// The old CA is withdrawn this many polls after that.
const POLLS_BEFORE_WITHDRAWAL: u32 = 10;

/// A certificate and its key, as PEM.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Pair {
    common_name: String,
    pub certificate: String,
    pub key: String,
    issued: Timestamp,
    pub expires: Timestamp,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Next {
    ca: Pair,
    /// Since when every registration has had it.
    published: Option<Timestamp>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Retired {
    certificate: String,
    until: Timestamp,
}

/// What the replicas of a host share. It is stored, so its format is permanent.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chain {
    format: u32,
    /// Every name that a replica has been called by.
    names: BTreeSet<String>,
    ca: Pair,
    pub serving: Pair,
    next: Option<Next>,
    retired: Option<Retired>,
}

/// What one replica wants, at one moment.
#[derive(Clone, Copy)]
pub(super) struct Needs<'a> {
    pub name: &'a str,
    pub validity: Duration,
    pub now: Timestamp,
}

impl Needs<'_> {
    /// How often a replica reads the chain.
    pub fn poll(&self) -> Duration {
        (self.validity / 30).clamp(Duration::from_millis(200), Duration::from_secs(60))
    }

    fn params(&self, mut params: CertificateParams, life: Duration) -> CertificateParams {
        let now = SystemTime::from(self.now);
        (params.not_before, params.not_after) = ((now - SKEW).into(), (now + life).into());
        params
    }

    fn new_ca(&self) -> Result<Pair> {
        let (key, life) = (KeyPair::generate()?, self.validity * CA_LIVES);
        // Each CA has a name of its own, so that a client never tries the wrong one of a bundle.
        let common_name = format!("tholepin-webhooks-{}", hex::encode(rand::random::<[u8; 4]>()));
        let certificate = self.params(ca_params(&common_name), life).self_signed(&key)?.pem();
        Ok(Pair {
            common_name,
            certificate,
            key: key.serialize_pem(),
            issued: self.now,
            expires: self.now + life,
        })
    }

    fn new_certificate(&self, ca: &Pair, names: &BTreeSet<String>) -> Result<Pair> {
        let (key, common_name) = (KeyPair::generate()?, "tholepin".to_owned());
        let mut params = self.params(CertificateParams::new(Vec::from_iter(names.clone()))?, self.validity);
        params.distinguished_name.push(DnType::CommonName, &common_name);
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::new(ca_params(&ca.common_name), KeyPair::from_pem(&ca.key)?);
        let (certificate, expires) = (params.signed_by(&key, &issuer)?.pem(), self.now + self.validity);
        Ok(Pair { common_name, certificate, key: key.serialize_pem(), issued: self.now, expires })
    }

    /// Whether `pair` has had this part of its life, or of `longest` if the settings have made that shorter.
    fn has_aged(&self, pair: &Pair, part: f64, longest: Duration) -> bool {
        let life = pair.expires.duration_since(pair.issued).unsigned_abs().min(longest);
        self.now >= pair.issued + life.mul_f64(part)
    }
}

fn ca_params(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

impl Chain {
    pub fn new(needs: Needs) -> Result<Chain> {
        let (ca, names) = (needs.new_ca()?, BTreeSet::from([needs.name.to_owned()]));
        let serving = needs.new_certificate(&ca, &names)?;
        Ok(Chain { format: FORMAT, names, ca, serving, next: None, retired: None })
    }

    /// Reads a stored chain. An error quotes none of it.
    pub fn parse(bytes: &[u8]) -> Result<Chain> {
        let stored: serde_json::Value = serde_json::from_slice(bytes).ok().context("it is damaged")?;
        ensure!(
            stored["format"].as_u64().is_none_or(|format| format == u64::from(FORMAT)),
            "it was written by a newer host"
        );
        serde_json::from_value(stored).ok().context("it is damaged")
    }

    /// The CAs that the API server must trust now.
    pub fn bundle(&self) -> String {
        let others = self
            .next
            .iter()
            .map(|next| &next.ca.certificate)
            .chain(self.retired.iter().map(|it| &it.certificate));
        // In order, so that the switch from one CA to the next changes nothing.
        BTreeSet::from_iter(others.chain([&self.ca.certificate])).into_iter().map(String::as_str).collect()
    }

    /// The same chain, on its way to a new CA.
    pub fn rotating(self, needs: Needs) -> Result<Chain> {
        Ok(Chain { next: Some(Next { ca: needs.new_ca()?, published: None }), ..self })
    }

    /// Takes the steps that are due. `is_published` says that every registration has [`Chain::bundle`].
    pub fn advanced(mut self, needs: Needs, is_published: bool) -> Result<Chain> {
        let Needs { now, validity, .. } = needs;
        let mut renews =
            self.names.insert(needs.name.to_owned()) || needs.has_aged(&self.serving, 2.0 / 3.0, validity);
        self.retired.take_if(|retired| now >= retired.until);
        let has_expired = now >= self.ca.expires;
        match &mut self.next {
            None if needs.has_aged(&self.ca, 0.8, validity * CA_LIVES) => self = self.rotating(needs)?,
            Some(next) if now >= next.ca.expires => self = self.rotating(needs)?,
            Some(next) if is_published => drop(next.published.get_or_insert(now)),
            _ => {}
        }
        let is_known =
            |next: &Next| next.published.is_some_and(|since| now >= since + needs.poll() * POLLS_BEFORE_USE);
        if let Some(next) = self.next.take_if(|next| has_expired || is_known(next)) {
            let Pair { certificate, .. } = std::mem::replace(&mut self.ca, next.ca);
            self.retired = Some(Retired { certificate, until: now + needs.poll() * POLLS_BEFORE_WITHDRAWAL });
            renews = true;
        }
        if renews {
            self.serving = needs.new_certificate(&self.ca, &self.names)?;
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;
    use std::sync::Arc;

    use rustls::RootCertStore;
    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, UnixTime};

    use super::*;

    const VALIDITY: Duration = Duration::from_secs(300);

    fn at(seconds: u64) -> Needs<'static> {
        let now = Timestamp::constant(1_800_000_000, 0) + Duration::from_secs(seconds);
        Needs { name: "hooks.ops.svc", validity: VALIDITY, now }
    }

    fn is_trusted(bundle: &str, chain: &Chain, needs: Needs) -> bool {
        let mut roots = RootCertStore::empty();
        roots
            .add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).map(Result::unwrap));
        let provider = Arc::new(tholepin_cluster::crypto_provider());
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().unwrap();
        let leaf = CertificateDer::from_pem_slice(chain.serving.certificate.as_bytes()).unwrap();
        let now = UnixTime::since_unix_epoch(Duration::from_secs(needs.now.as_second() as u64));
        verifier.verify_server_cert(&leaf, &[], &needs.name.try_into().unwrap(), &[], now).is_ok()
    }

    #[test]
    fn a_replica_and_a_bundle_that_are_a_poll_behind_always_agree() {
        let mut recent = VecDeque::from([Chain::new(at(0)).unwrap()]);
        let mut cas = BTreeSet::new();
        for seconds in
            (0..2 * VALIDITY.as_secs() * u64::from(CA_LIVES)).step_by(at(0).poll().as_secs() as usize)
        {
            let chain = recent[0].clone().advanced(at(seconds), true).unwrap();
            assert!(chain.ca.expires > at(seconds).now);
            cas.insert(chain.ca.common_name.clone());
            recent.push_front(chain);
            recent.truncate(2);
            for (published, served) in [(0, 1), (1, 0)] {
                assert!(
                    is_trusted(&recent[published].bundle(), &recent[served], at(seconds)),
                    "at {seconds} s"
                );
            }
        }
        assert_eq!((cas.len(), recent[0].bundle().matches("BEGIN").count()), (3, 1));
    }

    #[test]
    fn a_ca_that_is_not_published_is_not_used_until_the_old_one_has_expired() {
        let first = Chain::new(at(0)).unwrap();
        let waiting =
            [2400, 2600, 2990].iter().fold(first.clone(), |it, now| it.advanced(at(*now), false).unwrap());
        assert!(waiting.next.is_some() && is_trusted(&first.bundle(), &waiting, at(2990)));
        for late in [3000, 100_000] {
            let forced = waiting.clone().advanced(at(late), false).unwrap();
            assert!(forced.ca != first.ca && forced.ca.expires > at(late).now);
            assert!(is_trusted(&forced.bundle(), &forced, at(late)));
        }
    }

    #[test]
    fn a_new_name_is_added_beside_the_old_one() {
        let other = Needs { name: "10.0.0.1", ..at(1) };
        let chain = Chain::new(at(0)).unwrap().advanced(other, false).unwrap();
        assert!([at(1), other].iter().all(|needs| is_trusted(&chain.bundle(), &chain, *needs)));
        assert!(chain.clone().advanced(at(2), true).unwrap() == chain);
    }
}
