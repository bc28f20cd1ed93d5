//! X.509 certificates: checks their structure, and reads the few fields that a Bundle needs.

use chrono::NaiveDate;
use sha2::{Digest, Sha256};
use yasna::tags::{TAG_GENERALIZEDTIME, TAG_UTCTIME};
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader, BERReaderSeq, Tag};

use crate::pem;
use crate::subject::{self, hex};

const BASIC_CONSTRAINTS: [u64; 4] = [2, 5, 29, 19];
/// The SHA-256 of EC-ACC, a root in old Debian packages whose serial number is negative.
const EC_ACC: &str = "88497f01602f3154246ae28c4d5aef10f1d87ebb76626f4ae0b7f95ba7968799";

#[derive(Clone, Debug)]
pub struct Certificate {
    pub der: Vec<u8>,
    pub fingerprint: [u8; 32],
    /// In seconds since 1970.
    pub not_before: i64,
    pub not_after: i64,
    pub is_ca: bool,
    subject: String,
    has_negative_serial: bool,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> ASN1Result<Certificate> {
        yasna::parse_der(der, |reader| {
            reader.read_sequence(|reader| {
                let certificate = reader.next().read_sequence(|reader| signed_part(reader, der))?;
                let _signature = (algorithm(reader.next())?, reader.next().read_bitvec_bytes()?);
                Ok(certificate)
            })
        })
    }

    /// Its name in a keystore.
    pub fn alias(&self) -> String {
        format!("{}|{}", hex(&self.fingerprint[..4]), self.subject)
    }
}

/// The certificates in PEM text. Anything else in a PEM block is an error, since it may be a private key.
/// The error quotes none of the text.
pub fn from_pem(text: &str) -> Result<Vec<Certificate>, String> {
    let mut certificates = Vec::new();
    for (index, block) in pem::blocks(text).into_iter().enumerate() {
        let refuse = |why| format!("PEM block {} {why}", index + 1);
        if block.label != "CERTIFICATE" {
            return Err(refuse("is not a CERTIFICATE: remove it"));
        }
        if block.has_headers {
            return Err(refuse("has headers: remove them"));
        }
        let certificate = Certificate::parse(&block.bytes)
            .map_err(|_| refuse("is not a well-formed X.509 certificate: replace it"))?;
        match certificate.has_negative_serial {
            false => certificates.push(certificate),
            true if hex(&certificate.fingerprint) == EC_ACC => {}
            true => return Err(refuse("has a negative serial number, which Go clients refuse: replace it")),
        }
    }
    Ok(certificates)
}

fn signed_part(reader: &mut BERReaderSeq, der: &[u8]) -> ASN1Result<Certificate> {
    let _version = reader.read_optional(|it| it.read_tagged(Tag::context(0), |it| it.read_u8()))?;
    let (_serial, is_positive) = reader.next().read_bigint_bytes()?;
    algorithm(reader.next())?;
    let _issuer = subject::read(reader.next())?;
    let (not_before, not_after) =
        reader.next().read_sequence(|it| Ok((time(it.next())?, time(it.next())?)))?;
    let subject = subject::read(reader.next())?;
    let _key =
        reader.next().read_sequence(|it| Ok((algorithm(it.next())?, it.next().read_bitvec_bytes()?)))?;
    for unique_id in [1, 2] {
        reader.read_optional(|it| it.read_tagged_implicit(Tag::context(unique_id), |it| it.read_bytes()))?;
    }
    let is_ca = reader.read_optional(|it| it.read_tagged(Tag::context(3), extensions_make_a_ca))?;
    Ok(Certificate {
        der: der.to_vec(),
        fingerprint: Sha256::digest(der).into(),
        not_before,
        not_after,
        is_ca: is_ca.unwrap_or(false),
        subject,
        has_negative_serial: !is_positive,
    })
}

fn algorithm(reader: BERReader) -> ASN1Result<()> {
    reader.read_sequence(|reader| {
        reader.next().read_oid()?;
        reader.read_optional(|parameters| parameters.read_der()).map(drop)
    })
}

fn extensions_make_a_ca(reader: BERReader) -> ASN1Result<bool> {
    let mut is_ca = false;
    reader.read_sequence_of(|reader| {
        reader.read_sequence(|reader| {
            let oid = reader.next().read_oid()?;
            let _critical = reader.read_optional(|it| it.read_bool())?;
            let value = reader.next().read_bytes()?;
            if *oid.components() == BASIC_CONSTRAINTS {
                is_ca = yasna::parse_der(&value, |reader| {
                    reader.read_sequence(|reader| {
                        let is_ca = reader.read_optional(|it| it.read_bool())?;
                        let _path_length = reader.read_optional(|it| it.read_i64())?;
                        Ok(is_ca.unwrap_or(false))
                    })
                })?;
            }
            Ok(())
        })
    })?;
    Ok(is_ca)
}

fn time(reader: BERReader) -> ASN1Result<i64> {
    let value = reader.read_tagged_der()?;
    let text = std::str::from_utf8(value.value()).unwrap_or_default();
    let seconds = match value.tag() {
        TAG_UTCTIME => seconds(&format!("{}{text}", if text < "50" { "20" } else { "19" })),
        TAG_GENERALIZEDTIME => seconds(text),
        _ => None,
    };
    seconds.ok_or(ASN1Error::new(ASN1ErrorKind::Invalid))
}

/// Reads `YYYYMMDDhhmm`, optional seconds, and `Z` or an offset such as `+0100`.
fn seconds(text: &str) -> Option<i64> {
    let (local, zone) = text.split_at(text.find(['Z', '+', '-'])?);
    let number = |text: &str, at: usize| text.get(at..at + 2)?.parse::<u32>().ok();
    let offset = match zone.split_at(1) {
        ("Z", "") => 0,
        (sign @ ("+" | "-"), rest) if rest.len() == 4 => {
            i64::from(number(rest, 0)? * 3600 + number(rest, 2)? * 60) * if sign == "+" { 1 } else { -1 }
        }
        _ => return None,
    };
    let second = match local.len() {
        12 => 0,
        14 => number(local, 12)?,
        _ => return None,
    };
    let date = NaiveDate::from_ymd_opt(local.get(..4)?.parse().ok()?, number(local, 4)?, number(local, 6)?)?;
    Some(date.and_hms_opt(number(local, 8)?, number(local, 10)?, second)?.and_utc().timestamp() - offset)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{Random, roots};

    #[test]
    fn fields_of_a_known_root_are_read() {
        let root = roots().into_iter().find(|root| root.subject.starts_with("CN=ISRG Root X1")).unwrap();
        assert_eq!(root.alias(), "96bcec06|CN=ISRG Root X1,O=Internet Security Research Group,C=US");
        assert_eq!((root.not_before, root.not_after, root.is_ca), (1_433_415_878, 2_064_567_878, true));
    }

    #[test]
    fn damaged_certificate_never_panics_and_a_cut_one_is_refused() {
        let (mut random, roots) = (Random::new(2), roots());
        for _ in 0..3000 {
            let mut der = roots[random.below(roots.len())].der.clone();
            let at = random.below(der.len());
            assert!(Certificate::parse(&der[..at]).is_err());
            der[at] = random.below(256) as u8;
            if let Ok(certificate) = Certificate::parse(&der) {
                assert_eq!(certificate.der, der);
            }
        }
    }

    #[test]
    fn times_may_lack_seconds_or_have_an_offset() {
        assert_eq!(seconds("197001010001Z"), Some(60));
        assert_eq!(seconds("19700101010001+0100"), Some(1));
        assert_eq!(seconds("19700230000000Z"), None);
    }

    #[test]
    fn block_that_is_no_plain_certificate_is_refused_without_being_quoted() {
        let refusal = |label: &str, body: &str| {
            from_pem(&format!("-----BEGIN {label}-----\n{body}\n-----END {label}-----")).unwrap_err()
        };
        assert_eq!(refusal("PRIVATE KEY", "YQ=="), "PEM block 1 is not a CERTIFICATE: remove it");
        assert_eq!(refusal("CERTIFICATE", "A: b\nYQ=="), "PEM block 1 has headers: remove them");
        assert!(refusal("CERTIFICATE", "YQ==").contains("not a well-formed"));
    }
}
