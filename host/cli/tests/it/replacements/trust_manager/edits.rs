//! Seeded random edits of Bundles, sources, namespaces and targets. Each is a request, so that two
//! clusters can be given the same one.

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};
use rcgen::{DnType, IsCa, KeyPair, date_time_ymd};

use super::bundles::{bundle, ca, certificate};
use super::keystores::PASSWORDS;
use crate::harness::*;

pub const TRUST: &str = "trust";
pub const BUNDLES: [&str; 2] = ["first", "second"];
const SOURCES: [&str; 3] = ["a", "b", "c"];
const BUNDLE_PATH: &str = "/apis/trust.cert-manager.io/v1alpha1/bundles";
const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";

#[derive(Debug)]
pub struct Edit {
    method: &'static str,
    path: String,
    body: Option<(&'static str, Value)>,
}

impl Edit {
    fn apply(collection: &str, object: Value) -> Self {
        let path = format!("{collection}/{}?fieldManager=test&force=true", name_of(&object));
        Edit { method: "PATCH", path, body: Some((APPLY, object)) }
    }

    fn delete(path: String) -> Self {
        Edit { method: "DELETE", path, body: None }
    }

    pub fn send(&self, api: &Api) -> Reply {
        api.exchange(self.method, &self.path, self.body.as_ref().map(|(media, body)| (*media, body)))
    }
}

pub struct Edits {
    random: ChaCha20Rng,
    certificates: Vec<String>,
    private_key: String,
    namespaces: Vec<String>,
}

impl Edits {
    pub fn new(seed: u64) -> Self {
        let email = DnType::CustomDnType(vec![1, 2, 840, 113549, 1, 9, 1]);
        let awkward = [
            (DnType::CommonName, " #Zürich, \"İnc\" <+> "),
            (email, "ca@example.com"),
            (DnType::CountryName, "CH"),
            (DnType::OrganizationName, "#1"),
        ];
        let certificates = vec![
            ca("One"),
            ca("Two"),
            ca("Three"),
            certificate(&awkward, |_| ()),
            certificate(&[], |params| params.not_before = date_time_ymd(2051, 2, 28)),
            certificate(&[(DnType::CommonName, "expired")], |it| it.not_after = date_time_ymd(2001, 1, 1)),
            certificate(&[(DnType::CommonName, "leaf")], |params| params.is_ca = IsCa::ExplicitNoCa),
        ];
        let private_key = KeyPair::generate().unwrap().serialize_pem();
        Edits { random: ChaCha20Rng::seed_from_u64(seed), certificates, private_key, namespaces: Vec::new() }
    }

    fn one_in(&mut self, times: u32) -> bool {
        self.random.random_ratio(1, times)
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())].clone()
    }

    /// Sources, namespaces and Bundles to start from.
    pub fn first(&mut self) -> Vec<Edit> {
        let mut edits: Vec<Edit> = (0..4).map(|_| self.new_namespace()).collect();
        for name in SOURCES {
            edits.extend([CONFIG_MAP, SECRET].map(|kind| self.source(kind, name)));
        }
        edits.extend(BUNDLES.map(|name| Edit::apply(BUNDLE_PATH, self.bundle(name))));
        edits
    }

    pub fn next(&mut self) -> Edit {
        let (kind, source, name) =
            (self.pick(&[CONFIG_MAP, SECRET]), self.pick(&SOURCES), self.pick(&BUNDLES));
        let namespace = self.pick(&self.namespaces.clone());
        let targets = format!("/api/v1/namespaces/{namespace}/{}", kind.plural());
        let patch = |data| Edit {
            method: "PATCH",
            path: format!("{targets}/{name}"),
            body: Some((MERGE, json!({"data": data}))),
        };
        match self.random.random_range(0..40) {
            0..11 => Edit::apply(BUNDLE_PATH, self.bundle(name)),
            11..20 => self.source(kind, source),
            20 => Edit::delete(format!("/api/v1/namespaces/{TRUST}/{}/{source}", kind.plural())),
            21..27 => self.namespace(&namespace),
            27 => self.new_namespace(),
            28 if self.namespaces.len() > 3 => {
                self.namespaces.retain(|other| *other != namespace);
                Edit::delete(format!("/api/v1/namespaces/{namespace}"))
            }
            28..31 => Edit::delete(format!("{targets}/{name}")),
            31..35 => patch(json!({"ca.crt": self.pick(&[json!("ZWRpdA=="), Value::Null])})),
            35..37 => patch(json!({"theirs": null})),
            _ => Edit::apply(&targets, kind.object(name, json!({"data": {"theirs": "a2VwdA=="}}))),
        }
    }

    fn new_namespace(&mut self) -> Edit {
        let name = format!("team-{}", self.random.random::<u32>());
        self.namespaces.push(name.clone());
        self.namespace(&name)
    }

    fn namespace(&mut self, name: &str) -> Edit {
        let labels = json!({"team": "yes", "tier": self.pick(&["gold", "silver", "none"])});
        Edit::apply("/api/v1/namespaces", NAMESPACE.object(name, json!({"metadata": {"labels": labels}})))
    }

    /// Certificates with duplicates and comments, and now and then something worse.
    fn pem(&mut self) -> String {
        let mut text = String::from("# Issued for tests\n");
        for _ in 0..self.random.random_range(1..4) {
            let certificate = self.pick(&self.certificates.clone());
            text += &match self.random.random_range(0..90) {
                0 => self.private_key.clone(),
                1 => certificate.replacen("-----\n", "-----\nComment: one\n\n", 1),
                2 => certificate.replacen("\nMII", "\nAAA", 1),
                3..8 => certificate.replacen("\nMII", "\n!!!", 1),
                8..12 => certificate.replace("-----END CERTIFICATE-----\n", ""),
                12..24 => certificate.replace('\n', "\r\n"),
                24..36 => format!("subject: someone\n\n{certificate}\n"),
                _ => certificate,
            };
        }
        text
    }

    fn source(&mut self, kind: Kind, name: &str) -> Edit {
        let mut object =
            kind.object(name, json!({"metadata": {"labels": {"ca": self.pick(&["yes", "no"])}}}));
        for key in ["ca.crt", "more.crt"] {
            let text = self.pem();
            match (kind == SECRET, key) {
                (true, _) => object["data"][key] = BASE64_STANDARD.encode(text).into(),
                (false, "more.crt") => object["binaryData"][key] = BASE64_STANDARD.encode(text).into(),
                (false, _) => object["data"][key] = text.into(),
            }
        }
        Edit::apply(&format!("/api/v1/namespaces/{TRUST}/{}", kind.plural()), object)
    }

    fn bundle(&mut self, name: &str) -> Value {
        let mut sources: Vec<Value> =
            (0..self.random.random_range(1..4)).map(|_| self.bundle_source()).collect();
        if self.one_in(6) {
            sources.push(json!({"useDefaultCAs": !self.one_in(4)}));
        }
        let tiers = match self.random.random_range(0..4) {
            0 => json!({"key": "tier", "operator": "In", "values": ["gold", "silver"]}),
            1 => json!({"key": "tier", "operator": "NotIn", "values": ["gold"]}),
            2 => json!({"key": "tier", "operator": "In", "values": ["gold"]}),
            _ => json!({"key": "tier", "operator": "Exists"}),
        };
        let mut target =
            json!({"namespaceSelector": {"matchLabels": {"team": "yes"}, "matchExpressions": [tiers]}});
        if self.one_in(10) {
            target = json!({});
        }
        for field in self.pick(&[&["configMap"][..], &["secret"], &["configMap", "secret"]]) {
            target[field] = json!({"key": self.pick(&["ca.crt", "ca.crt", "roots.pem"])});
            for map in ["labels", "annotations"] {
                if self.one_in(3) {
                    target[field]["metadata"][map] =
                        json!({self.pick(&["a", "b.io/c"]): self.pick(&["", "x"])});
                }
            }
        }
        if self.one_in(2) {
            let password = self.pick(&[None, Some("sesame")]);
            target["additionalFormats"]["jks"] = json!({"key": "ca.jks", "password": password});
        }
        if !self.one_in(3) {
            let password = self.pick(&[None, Some(PASSWORDS[0]), Some(PASSWORDS[1])]);
            let profile = self.pick(&[None, Some("LegacyRC2"), Some("LegacyDES"), Some("Modern2023")]);
            target["additionalFormats"]["pkcs12"] =
                json!({"key": "ca.p12", "password": password, "profile": profile});
        }
        without_nulls(&bundle(name, sources.into(), target))
    }

    fn bundle_source(&mut self) -> Value {
        if self.one_in(4) {
            return json!({"inLine": self.pem()});
        }
        let mut source = match self.one_in(2) {
            true => json!({"name": self.pick(&SOURCES)}),
            false => json!({"selector": {"matchLabels": {"ca": "yes"}}}),
        };
        match self.random.random_range(0..20) {
            0 => source["key"] = "absent".into(),
            1..8 => source["includeAllKeys"] = true.into(),
            _ => source["key"] = self.pick(&["ca.crt", "more.crt"]).into(),
        }
        json!({self.pick(&["configMap", "secret"]): source})
    }

    /// A Bundle with one change that a webhook may or may not refuse.
    pub fn doubtful_bundle(&mut self) -> Value {
        let long = "a".repeat(64);
        let key = self.pick(&[
            "a",
            "A.io/b",
            "a.io/B",
            "a/b/c",
            "-a",
            "",
            &long,
            "trust.cert-manager.io/a",
            "trust-manager.io/a",
        ]);
        let value = self.pick(&["", "a", "a b", &long]);
        let operator = self.pick(&["In", "NotIn", "Exists", "DoesNotExist", "Is"]);
        let expression =
            json!({"key": key, "operator": operator, "values": &[value][..usize::from(self.one_in(2))]});
        let selector =
            self.pick(&[json!({"matchLabels": {key: value}}), json!({"matchExpressions": [expression]})]);
        let (kind, output) =
            (self.pick(&["configMap", "secret"]), self.pick(&["ca.crt", "ca.jks", "ca.p12"]));
        let (map, format) = (self.pick(&["labels", "annotations"]), self.pick(&["jks", "pkcs12"]));
        let all_keys = self.pick(&[None, Some(true), Some(false)]);
        let source = json!({"name": "doubtful", "key": self.pick(&[None, Some("ca.crt")]), "includeAllKeys": all_keys});
        let defaults = json!({"useDefaultCAs": self.one_in(2)});
        let change = self.pick(&[
            json!({"sources": [{kind: source}]}),
            json!({"sources": [{kind: {"selector": selector, "key": "ca.crt"}}]}),
            json!({"sources": [defaults]}),
            json!({"sources": [defaults, {"useDefaultCAs": true}]}),
            json!({"target": {"namespaceSelector": selector}}),
            json!({"target": {kind: {"key": "ca.crt", "metadata": {map: {key: value}}}}}),
            json!({"target": {"additionalFormats": {format: {"key": output}}}}),
            json!({"target": null}),
        ]);
        let mut bundle = self.bundle("doubtful");
        json_patch::merge(&mut bundle, &json!({"spec": change}));
        without_nulls(&bundle)
    }
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        Value::Object(members) => {
            let set = members.iter().filter(|(_, member)| !member.is_null());
            set.map(|(name, member)| (name.clone(), without_nulls(member))).collect()
        }
        other => other.clone(),
    }
}
