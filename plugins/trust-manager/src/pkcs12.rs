//! Writes a PKCS#12 trust store (RFC 7292) that Java accepts.
//!
//! The salts and the IV are hashes of the content, so the same certificates always give the same bytes. They
//! still differ between stores with different content, which is all that they are needed for.

use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockModeEncrypt, KeyIvInit};
use cbc::{Encryptor, cipher::InnerIvInit};
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use yasna::models::ObjectIdentifier;
use yasna::{Tag, construct_der};

use crate::certificate::Certificate;

const DATA: &[u64] = &[1, 2, 840, 113549, 1, 7, 1];
const ENCRYPTED_DATA: &[u64] = &[1, 2, 840, 113549, 1, 7, 6];
const CERTIFICATE_BAG: &[u64] = &[1, 2, 840, 113549, 1, 12, 10, 1, 3];
const X509_CERTIFICATE: &[u64] = &[1, 2, 840, 113549, 1, 9, 22, 1];
const FRIENDLY_NAME: &[u64] = &[1, 2, 840, 113549, 1, 9, 20];
/// Java ignores a certificate without this attribute.
const TRUSTED_KEY_USAGE: &[u64] = &[2, 16, 840, 1, 113894, 746875, 1, 1];
const ANY_KEY_USAGE: &[u64] = &[2, 5, 29, 37, 0];
const SHA1_AND_RC2_40: &[u64] = &[1, 2, 840, 113549, 1, 12, 1, 6];
const SHA1_AND_TRIPLE_DES: &[u64] = &[1, 2, 840, 113549, 1, 12, 1, 3];
const PBES2: &[u64] = &[1, 2, 840, 113549, 1, 5, 13];
const PBKDF2: &[u64] = &[1, 2, 840, 113549, 1, 5, 12];
const HMAC_SHA256: &[u64] = &[1, 2, 840, 113549, 2, 9];
const AES_256_CBC: &[u64] = &[2, 16, 840, 1, 101, 3, 4, 1, 42];
const SHA1: &[u64] = &[1, 3, 14, 3, 2, 26];
const SHA256: &[u64] = &[2, 16, 840, 1, 101, 3, 4, 2, 1];

const ITERATIONS: u32 = 2048;

/// The algorithms of a store that has a password.
#[derive(Clone, Copy, Default, Deserialize)]
pub enum Profile {
    #[default]
    LegacyRC2,
    LegacyDES,
    Modern2023,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Profile::LegacyRC2 => "LegacyRC2",
            Profile::LegacyDES => "LegacyDES",
            Profile::Modern2023 => "Modern2023",
        }
    }
}

/// With an empty password, the store is neither encrypted nor authenticated.
pub fn encode(certificates: &[Certificate], password: &str, profile: Profile) -> Vec<u8> {
    let bags = sequence(&certificates.iter().map(bag).collect::<Vec<_>>());
    if password.is_empty() {
        return sequence(&[integer(3), data(&sequence(&[data(&bags)]))]);
    }
    let seed = Sha256::digest(&bags);
    let salt = |purpose: &str| Sha256::new().chain_update(seed).chain_update(purpose).finalize();
    let (for_key, for_mac, iv) = (salt("key"), salt("mac"), salt("iv"));
    let (algorithm, encrypted) = match profile {
        Profile::LegacyRC2 => with_rc2(&bags, password, &for_key[..8]),
        Profile::LegacyDES => with_triple_des(&bags, password, &for_key[..8]),
        Profile::Modern2023 => with_aes(&bags, password, &for_key[..16], &iv[..16]),
    };
    let encrypted =
        construct_der(|it| it.write_tagged_implicit(Tag::context(0), |it| it.write_bytes(&encrypted)));
    let encrypted = sequence(&[integer(0), sequence(&[oid(DATA), algorithm, encrypted])]);
    let content = sequence(&[typed(ENCRYPTED_DATA, &encrypted)]);
    let mac = match profile {
        Profile::Modern2023 => mac::<Sha256>(SHA256, &content, password, &for_mac[..16], ITERATIONS),
        _ => mac::<Sha1>(SHA1, &content, password, &for_mac[..8], 1),
    };
    sequence(&[integer(3), data(&content), mac])
}

fn bag(certificate: &Certificate) -> Vec<u8> {
    let name = construct_der(|it| it.write_bmp_string(&certificate.alias()));
    let attributes = [
        sequence(&[oid(TRUSTED_KEY_USAGE), set(&[oid(ANY_KEY_USAGE)])]),
        sequence(&[oid(FRIENDLY_NAME), set(&[name])]),
    ];
    let value = typed(X509_CERTIFICATE, &octets(&certificate.der));
    sequence(&[oid(CERTIFICATE_BAG), explicit(&value), set(&attributes)])
}

/// An algorithm's identifier with its parameters, and what it has encrypted.
type Encrypted = (Vec<u8>, Vec<u8>);

fn with_rc2(plain: &[u8], password: &str, salt: &[u8]) -> Encrypted {
    let key = derive::<Sha1>(Purpose::Key, password, salt, ITERATIONS, 5);
    let iv = derive::<Sha1>(Purpose::Iv, password, salt, ITERATIONS, 8);
    let cipher = Encryptor::inner_iv_slice_init(rc2::Rc2::new_with_eff_key_len(&key, 40), &iv);
    let encrypted = cipher.expect("the IV is one block").encrypt_padded_vec::<Pkcs7>(plain);
    (legacy_algorithm(SHA1_AND_RC2_40, salt), encrypted)
}

fn with_triple_des(plain: &[u8], password: &str, salt: &[u8]) -> Encrypted {
    let key = derive::<Sha1>(Purpose::Key, password, salt, ITERATIONS, 24);
    let iv = derive::<Sha1>(Purpose::Iv, password, salt, ITERATIONS, 8);
    let cipher = Encryptor::<des::TdesEde3>::new_from_slices(&key, &iv).expect("the sizes are the cipher's");
    (legacy_algorithm(SHA1_AND_TRIPLE_DES, salt), cipher.encrypt_padded_vec::<Pkcs7>(plain))
}

fn legacy_algorithm(id: &[u64], salt: &[u8]) -> Vec<u8> {
    sequence(&[oid(id), sequence(&[octets(salt), integer(ITERATIONS)])])
}

fn with_aes(plain: &[u8], password: &str, salt: &[u8], iv: &[u8]) -> Encrypted {
    let key = pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password.as_bytes(), salt, ITERATIONS);
    let cipher = Encryptor::<aes::Aes256Enc>::new_from_slices(&key, iv).expect("the sizes are the cipher's");
    let derivation = sequence(&[octets(salt), integer(ITERATIONS), sequence(&[oid(HMAC_SHA256)])]);
    let parameters = [sequence(&[oid(PBKDF2), derivation]), sequence(&[oid(AES_256_CBC), octets(iv)])];
    (sequence(&[oid(PBES2), sequence(&parameters)]), cipher.encrypt_padded_vec::<Pkcs7>(plain))
}

fn mac<D: EagerHash>(id: &[u64], content: &[u8], password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
    let key = derive::<D>(Purpose::Mac, password, salt, iterations, <D as Digest>::output_size());
    let hmac = Hmac::<D>::new_from_slice(&key).expect("HMAC takes a key of any size");
    let digest = hmac.chain_update(content).finalize().into_bytes();
    let mut fields = vec![sequence(&[sequence(&[oid(id)]), octets(&digest)]), octets(salt)];
    // DER leaves out a field that has its default value.
    fields.extend((iterations != 1).then(|| integer(iterations)));
    sequence(&fields)
}

#[derive(Clone, Copy)]
enum Purpose {
    Key = 1,
    Iv = 2,
    Mac = 3,
}

/// The key derivation of RFC 7292, appendix B.2, for a hash with blocks of 64 bytes.
fn derive<D: Digest>(purpose: Purpose, password: &str, salt: &[u8], iterations: u32, size: usize) -> Vec<u8> {
    const BLOCK: usize = 64;
    let fill = |part: &[u8]| -> Vec<u8> {
        part.iter().copied().cycle().take(part.len().next_multiple_of(BLOCK)).collect()
    };
    let password: Vec<u8> = password.encode_utf16().chain([0]).flat_map(u16::to_be_bytes).collect();
    let (mut input, mut key) = ([fill(salt), fill(&password)].concat(), Vec::new());
    while key.len() < size {
        let first = D::new().chain_update([purpose as u8; BLOCK]).chain_update(&input).finalize();
        let hash = (1..iterations).fold(first, |hash, _| D::digest(hash));
        key.extend_from_slice(&hash);
        let addend = fill(&hash);
        for block in input.chunks_mut(BLOCK) {
            let mut carry = 1;
            for (byte, added) in block.iter_mut().zip(&addend).rev() {
                let sum = u16::from(*byte) + u16::from(*added) + carry;
                (*byte, carry) = (sum as u8, sum >> 8);
            }
        }
    }
    key.truncate(size);
    key
}

fn data(bytes: &[u8]) -> Vec<u8> {
    typed(DATA, &octets(bytes))
}

/// A type's identifier and a value of that type.
fn typed(id: &[u64], value: &[u8]) -> Vec<u8> {
    sequence(&[oid(id), explicit(value)])
}

fn explicit(value: &[u8]) -> Vec<u8> {
    construct_der(|it| it.write_tagged(Tag::context(0), |it| it.write_der(value)))
}

fn sequence(values: &[Vec<u8>]) -> Vec<u8> {
    construct_der(|it| it.write_sequence(|it| values.iter().for_each(|value| it.next().write_der(value))))
}

fn set(values: &[Vec<u8>]) -> Vec<u8> {
    construct_der(|it| it.write_set_of(|it| values.iter().for_each(|value| it.next().write_der(value))))
}

fn oid(id: &[u64]) -> Vec<u8> {
    construct_der(|it| it.write_oid(&ObjectIdentifier::from_slice(id)))
}

fn octets(bytes: &[u8]) -> Vec<u8> {
    construct_der(|it| it.write_bytes(bytes))
}

fn integer(value: u32) -> Vec<u8> {
    construct_der(|it| it.write_u32(value))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::roots;
    use crate::subject::hex;

    /// The expected keys are from `openssl kdf PKCS12KDF`.
    #[test]
    fn derived_keys_are_those_of_openssl() {
        assert_eq!(
            hex(&derive::<Sha1>(Purpose::Key, "sesame", b"saltsalt", 2048, 24)),
            "6e6e584bbc0da8f76f566e44d69a467a0b07313fe9c9756e"
        );
        assert_eq!(
            hex(&derive::<Sha256>(Purpose::Mac, "sesame", b"saltsalt", 2, 40)),
            "852da2578d761e6462d2ff9ac70b17f2ebbefdaffb62c5a2e12935c6ab4b3680cd1a97da7e65b75d"
        );
    }

    #[test]
    fn store_is_the_same_each_time_and_hides_its_certificates_only_with_a_password() {
        let certificates = &roots()[..2];
        let shows =
            |store: &[u8]| store.windows(certificates[0].der.len()).any(|it| it == certificates[0].der);
        for profile in [Profile::LegacyRC2, Profile::LegacyDES, Profile::Modern2023] {
            let store = encode(certificates, "sesame", profile);
            assert_eq!(store, encode(certificates, "sesame", profile));
            assert!(!shows(&store) && shows(&encode(certificates, "", profile)));
        }
    }
}
