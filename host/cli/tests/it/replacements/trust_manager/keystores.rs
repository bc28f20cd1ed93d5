//! Opens encrypted PKCS#12 stores with OpenSSL. The original's have random salts, so their bytes cannot be
//! compared.

use std::collections::HashMap;
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use tholepin_devkit::tools;

pub const PASSWORDS: [&str; 2] = ["sesame", "pässword, and longer than one block of the hash"];
/// The OID of a certificate's bag, in DER.
const CERTIFICATE_BAG: [u8; 11] = [0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 0x01, 0x0c, 0x0a, 0x01, 0x03];

/// For a store in base64 with one of [`PASSWORDS`]: its size, password, algorithms, aliases and
/// certificates. A store that is not encrypted is given as it is.
pub fn opened(encoded: &str) -> String {
    static KNOWN: Mutex<Option<HashMap<String, String>>> = Mutex::new(None);
    let mut known = KNOWN.lock();
    known.get_or_insert_default().entry(encoded.to_owned()).or_insert_with(|| open(encoded)).clone()
}

fn open(encoded: &str) -> String {
    let store = BASE64_STANDARD.decode(encoded).unwrap();
    if store.windows(CERTIFICATE_BAG.len()).any(|window| window == CERTIFICATE_BAG) {
        return encoded.to_owned();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &store).unwrap();
    let folder = tools::conda("openssl", &["openssl=3"]).unwrap();
    let with = |password: &str| {
        let mut openssl = Command::new(folder.join("bin/openssl"));
        openssl.env("OPENSSL_MODULES", folder.join("lib/ossl-modules"));
        openssl.args([
            "pkcs12",
            "-legacy",
            "-nokeys",
            "-info",
            "-passin",
            &format!("pass:{password}"),
            "-in",
        ]);
        let output = openssl.arg(file.path()).output().unwrap();
        let text = String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into_owned();
        let opens = output.status.success() && text.contains("BEGIN CERTIFICATE");
        if opens { Ok(format!("{} bytes, {password}\n{text}", store.len())) } else { Err(text) }
    };
    with(PASSWORDS[0]).or_else(|_| with(PASSWORDS[1])).expect("OpenSSL cannot open a PKCS#12 store")
}
