//! Writes a Java KeyStore of trusted certificates. The same certificates always give the same bytes.

use sha1::{Digest, Sha1};

use crate::certificate::Certificate;

const MAGIC: u32 = 0xFEED_FEED;
const VERSION: u32 = 2;
const TRUSTED_CERTIFICATE: u32 = 2;
/// The format puts this between the password and the content in its digest.
const DIGEST_TEXT: &str = "Mighty Aphrodite";

pub fn encode(certificates: &[Certificate], password: &str) -> Vec<u8> {
    let mut entries: Vec<_> = certificates.iter().map(|it| (alias(it), it)).collect();
    entries.sort_by(|(a, _), (b, _)| a.cmp(b));

    let mut store: Vec<u8> = [MAGIC, VERSION, entries.len() as u32].map(u32::to_be_bytes).concat();
    for (alias, certificate) in entries {
        store.extend(TRUSTED_CERTIFICATE.to_be_bytes());
        push_text(&mut store, &alias);
        store.extend((certificate.not_before * 1000).to_be_bytes());
        push_text(&mut store, "X509");
        store.extend((certificate.der.len() as u32).to_be_bytes());
        store.extend(&certificate.der);
    }
    let password: Vec<u8> = password.encode_utf16().flat_map(u16::to_be_bytes).collect();
    store
        .extend(Sha1::new().chain_update(password).chain_update(DIGEST_TEXT).chain_update(&store).finalize());
    store
}

/// Java looks an alias up in lower case.
fn alias(certificate: &Certificate) -> String {
    certificate.alias().chars().filter_map(|it| it.to_lowercase().next()).collect()
}

fn push_text(store: &mut Vec<u8>, text: &str) {
    let text = &text[..text.floor_char_boundary(u16::MAX.into())];
    store.extend((text.len() as u16).to_be_bytes());
    store.extend(text.bytes());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::{Random, roots};

    #[test]
    fn order_of_the_certificates_changes_nothing_and_the_password_changes_only_the_digest() {
        let (mut random, mut certificates) = (Random::new(3), roots());
        certificates.truncate(10);
        let first = encode(&certificates, "changeit");
        for _ in 0..20 {
            certificates.swap(random.below(10), random.below(10));
            assert_eq!(encode(&certificates, "changeit"), first);
        }
        let (other, content) = (encode(&certificates, "other"), first.len() - 20);
        assert!(other[..content] == first[..content] && other[content..] != first[content..]);
    }
}
