//! Makes inputs that are nearly right: samples with some bytes changed or, in JSON, some values.

use rand::rngs::ChaCha8Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// What one of the formats gives a meaning to.
const TOKENS: [&str; 48] = [
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "[",
    "]",
    "(",
    ")",
    ",",
    ":",
    ": ",
    "- ",
    "-",
    "#",
    " # c",
    "\n",
    "\r\n",
    "\t",
    " ",
    "  ",
    "\n---\n",
    "&a ",
    "*a",
    "<<: ",
    "|",
    ">",
    "? ",
    "!",
    "=",
    "!=",
    " in ",
    ".",
    "/",
    "null",
    "0",
    "1e999",
    "18446744073709551616",
    "\0",
    "é",
    "\u{a0}",
    "\u{feff}",
    "\u{2028}",
    "\u{3000}",
    "\\u0000",
    "\\ud800",
    "k:",
    "Mi",
];

/// An endless, repeatable stream of mutants.
pub fn mutants(seed: u64, samples: &[Vec<u8>]) -> impl Iterator<Item = Vec<u8>> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    std::iter::repeat_with(move || {
        let mut input = samples.choose(&mut rng).unwrap().clone();
        let by_value = rng.random_bool(0.6);
        for _ in 0..*[1, 1, 1, 2, 2, 3, 6].choose(&mut rng).unwrap() {
            match serde_json::from_slice(&input).ok().filter(|_| by_value) {
                Some(mut value) => {
                    change_value(&mut rng, &mut value, samples);
                    input = value.to_string().into_bytes();
                }
                None => change_bytes(&mut rng, &mut input, samples),
            }
        }
        input
    })
}

fn stretch(rng: &mut ChaCha8Rng, bytes: &[u8]) -> std::ops::Range<usize> {
    let start = rng.random_range(0..=bytes.len());
    let longest = *[1, 4, 40].choose(rng).unwrap();
    start..bytes.len().min(start + rng.random_range(0..=longest))
}

fn change_bytes(rng: &mut ChaCha8Rng, input: &mut Vec<u8>, samples: &[Vec<u8>]) {
    let (place, other) = (stretch(rng, input), samples.choose(rng).unwrap());
    let (replaced, new) = match rng.random_range(0..8) {
        0 => (place, Vec::new()),
        1 => (place.start..input.len(), Vec::new()),
        2 => (place.start..input.len().min(place.start + 1), vec![rng.random()]),
        3 => (place.clone(), input[place].repeat(*[2, 3, 150].choose(rng).unwrap())),
        4 => (place, other[stretch(rng, other)].to_vec()),
        5 => (place, TOKENS.choose(rng).unwrap().as_bytes().to_vec()),
        _ => (place.start..place.start, TOKENS.choose(rng).unwrap().as_bytes().to_vec()),
    };
    input.splice(replaced, new);
}

fn pointers(value: &Value, path: String, all: &mut Vec<String>) {
    for (name, member) in value.as_object().into_iter().flatten() {
        pointers(member, format!("{path}/{}", name.replace('~', "~0").replace('/', "~1")), all);
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        pointers(item, format!("{path}/{index}"), all);
    }
    all.push(path);
}

fn change_value(rng: &mut ChaCha8Rng, root: &mut Value, samples: &[Vec<u8>]) {
    let mut all = Vec::new();
    pointers(root, String::new(), &mut all);
    let other = root.pointer(all.choose(rng).unwrap()).unwrap().clone();
    let odd = [
        json!(null),
        json!(true),
        json!(-1),
        json!(0.5),
        json!(u64::MAX),
        json!(""),
        json!([]),
        json!({}),
        other,
    ];
    let value = root.pointer_mut(all.choose(rng).unwrap()).unwrap();
    let garble = |rng: &mut ChaCha8Rng, text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        change_bytes(rng, &mut bytes, samples);
        String::from_utf8_lossy(&bytes).into_owned()
    };
    match (rng.random_range(0..3), &mut *value) {
        (0, Value::String(text)) => *text = garble(rng, text),
        (0, Value::Array(items)) => items.extend(items.clone()),
        (change @ (0 | 1), Value::Object(members)) if !members.is_empty() => {
            let name = members.keys().nth(rng.random_range(0..members.len())).unwrap().clone();
            let member = members.remove(&name).filter(|_| change == 0);
            members.extend(member.map(|member| (garble(rng, &name), member)));
        }
        _ => *value = odd.choose(rng).unwrap().clone(),
    }
}
