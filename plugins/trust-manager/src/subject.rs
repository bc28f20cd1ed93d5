//! Writes a certificate's subject as the original does in a keystore's aliases. That is RFC 2253, except
//! that the attributes are put in a fixed order.

use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::{TAG_BMPSTRING, TAG_TELETEXSTRING};
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader};

/// The last number of each named attribute's OID, below 2.5.4, in the order that they are written.
const NAMED: [(u64, &str); 9] = [
    (5, "SERIALNUMBER"),
    (3, "CN"),
    (11, "OU"),
    (10, "O"),
    (17, "POSTALCODE"),
    (9, "STREET"),
    (7, "L"),
    (8, "ST"),
    (6, "C"),
];
/// Of these attributes, only the last one is written.
const SINGLE: [&str; 2] = ["SERIALNUMBER", "CN"];

pub fn read(reader: BERReader) -> ASN1Result<String> {
    let mut attributes = Vec::new();
    reader.read_sequence_of(|reader| {
        // Read as plain values, since some CAs do not sort a set as DER asks.
        let set = reader.read_tagged_der()?;
        let members = yasna::construct_der(|writer| {
            writer.write_sequence(|writer| writer.next().write_der(set.value()));
        });
        yasna::parse_der(&members, |reader| {
            reader.read_sequence_of(|reader| {
                reader.read_sequence(|reader| {
                    attributes.push((reader.next().read_oid()?, text(&reader.next().read_tagged_der()?)?));
                    Ok(())
                })
            })
        })
    })?;
    Ok(write(&attributes))
}

fn text(value: &TaggedDerValue) -> ASN1Result<String> {
    let bytes = value.value();
    let text = match value.tag() {
        TAG_TELETEXSTRING => Some(bytes.iter().copied().map(char::from).collect()),
        TAG_BMPSTRING => {
            let units = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes);
            char::decode_utf16(units).collect::<Result<String, _>>().ok()
        }
        _ => String::from_utf8(bytes.to_vec()).ok(),
    };
    text.ok_or(ASN1Error::new(ASN1ErrorKind::Invalid))
}

fn write(attributes: &[(ObjectIdentifier, String)]) -> String {
    let is = |oid: &ObjectIdentifier, last: u64| *oid.components() == [2, 5, 4, last];
    let mut parts = Vec::new();
    for (last, name) in NAMED {
        let mut values: Vec<_> = attributes.iter().filter(|(oid, _)| is(oid, last)).map(|it| &it.1).collect();
        if SINGLE.contains(&name) {
            values = Vec::from_iter(values.pop().filter(|value| !value.is_empty()));
        }
        let values: Vec<_> = values.into_iter().map(|value| format!("{name}={}", escape(value))).collect();
        parts.extend((!values.is_empty()).then(|| values.join("+")));
    }
    let others = attributes.iter().rev().filter(|(oid, _)| !NAMED.iter().any(|(last, _)| is(oid, *last)));
    parts.extend(others.map(|(oid, value)| format!("{oid}=#{}", hex(&as_der(value)))));
    parts.join(",")
}

fn escape(value: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in value.char_indices() {
        let is_special = match character {
            ' ' => at == 0 || at + 1 == value.len(),
            '#' => at == 0,
            other => ",+\"\\<>;".contains(other),
        };
        escaped.extend(is_special.then_some('\\').into_iter().chain([character]));
    }
    escaped
}

fn as_der(value: &str) -> Vec<u8> {
    let is_printable = value.chars().all(|it| it.is_ascii_alphanumeric() || " '()+,-./:=?".contains(it));
    let tag = if is_printable { yasna::tags::TAG_PRINTABLESTRING } else { yasna::tags::TAG_UTF8STRING };
    yasna::construct_der(|writer| {
        writer.write_tagged_der(&TaggedDerValue::from_tag_and_bytes(tag, value.into()))
    })
}

pub fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attributes_are_ordered_grouped_and_escaped() {
        let attribute = |oid: &[u64], value: &str| (ObjectIdentifier::from_slice(oid), value.to_owned());
        let attributes = [
            attribute(&[2, 5, 4, 3], "first"),
            attribute(&[2, 5, 4, 97], "A"),
            attribute(&[2, 5, 4, 11], "#one"),
            attribute(&[2, 5, 4, 6], "NL"),
            attribute(&[2, 5, 4, 11], "two, too "),
            attribute(&[1, 2, 840, 113549, 1, 9, 1], "@"),
            attribute(&[2, 5, 4, 3], "last"),
        ];
        assert_eq!(
            write(&attributes),
            r"CN=last,OU=\#one+OU=two\, too\ ,C=NL,1.2.840.113549.1.9.1=#0c0140,2.5.4.97=#130141"
        );
    }
}
