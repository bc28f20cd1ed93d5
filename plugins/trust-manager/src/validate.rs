//! The rules for a Bundle that its CRD's schema does not hold. The webhook and the reconcile share them.

use std::collections::BTreeMap;

use crate::bundle::{Bundle, ObjectSource, Source, Target, TemplateMetadata};
use crate::labels::{LabelSelector, is_label_key, is_label_value};

const RESERVED_PREFIXES: [&str; 2] = ["trust.cert-manager.io/", "trust-manager.io/"];
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const NAME_RULE: &str =
    "use at most 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end";

/// The path of each field that is wrong, and what is wrong with it.
pub fn mistakes(bundle: &Bundle) -> Vec<(String, String)> {
    let mut found = Mistakes(Vec::new());
    found.in_sources(bundle);
    found.in_target(&bundle.spec.target);
    found.0
}

struct Mistakes(Vec<(String, String)>);

impl Mistakes {
    fn add(&mut self, field: &str, message: impl Into<String>) {
        self.0.push((field.to_owned(), message.into()));
    }

    fn in_sources(&mut self, bundle: &Bundle) {
        let (sources, target) = (&bundle.spec.sources, &bundle.spec.target);
        for (index, source) in sources.iter().enumerate() {
            let path = format!("spec.sources[{index}]");
            if count_types(source) != 1 {
                self.add(&path, "set exactly one of configMap, secret, inLine and useDefaultCAs");
            }
            for (field, objects, template) in [
                ("configMap", &source.config_map, &target.config_map),
                ("secret", &source.secret, &target.secret),
            ] {
                let Some(objects) = objects else { continue };
                let path = format!("{path}.{field}");
                self.in_object_source(&path, objects);
                if objects.name == bundle.metadata.name
                    && template.as_ref().is_some_and(|template| template.key == objects.key)
                {
                    self.add(&path, "is also the Bundle's target: use another name or key");
                }
            }
        }
        if sources
            .iter()
            .all(|source| count_types(source) == usize::from(source.use_default_cas == Some(false)))
        {
            self.add("spec.sources", "has no source of certificates: add one");
        }
        if sources.iter().filter(|source| source.use_default_cas.is_some()).count() > 1 {
            self.add("spec.sources", "has useDefaultCAs more than once: keep one");
        }
    }

    fn in_object_source(&mut self, path: &str, source: &ObjectSource) {
        if source.name.is_empty() == source.selector.is_none() {
            self.add(path, "set exactly one of name and selector");
        }
        if source.key.is_empty() != source.include_all_keys {
            self.add(path, "set exactly one of key and includeAllKeys");
        }
        if let Some(selector) = &source.selector {
            self.in_selector(&format!("{path}.selector"), selector);
        }
    }

    fn in_target(&mut self, target: &Target) {
        let mut keys = Vec::new();
        for (field, template) in [("configMap", &target.config_map), ("secret", &target.secret)] {
            if let Some(template) = template {
                keys.push(&template.key);
                self.in_metadata(&format!("spec.target.{field}.metadata"), &template.metadata);
            }
        }
        let formats = &target.additional_formats;
        let jks = formats.jks.iter().map(|jks| ("jks", &jks.key));
        for (field, key) in jks.chain(formats.pkcs12.iter().map(|pkcs12| ("pkcs12", &pkcs12.key))) {
            if keys.contains(&key) {
                let path = format!("spec.target.additionalFormats.{field}.key");
                self.add(&path, format!("another format is written to {key:?}: use another key"));
            }
            keys.push(key);
        }
        self.in_selector("spec.target.namespaceSelector", &target.namespace_selector);
    }

    fn in_metadata(&mut self, path: &str, TemplateMetadata { annotations, labels }: &TemplateMetadata) {
        let (of_annotations, of_labels) = (format!("{path}.annotations"), format!("{path}.labels"));
        for (path, map) in [(&of_annotations, annotations), (&of_labels, labels)] {
            for key in map.keys().filter(|key| RESERVED_PREFIXES.iter().any(|it| key.starts_with(it))) {
                self.add(path, format!("{key:?} has a prefix that is reserved for Bundles: use another"));
            }
        }
        for key in annotations.keys() {
            self.in_key(&of_annotations, &key.to_lowercase());
        }
        if annotations.iter().map(|(key, value)| key.len() + value.len()).sum::<usize>()
            > MAX_ANNOTATION_BYTES
        {
            self.add(&of_annotations, "take more than 256 KiB: shorten them");
        }
        self.in_labels(&of_labels, labels);
    }

    fn in_selector(&mut self, path: &str, selector: &LabelSelector) {
        self.in_labels(&format!("{path}.matchLabels"), &selector.match_labels);
        for (index, expression) in selector.match_expressions.iter().enumerate() {
            let path = |field| format!("{path}.matchExpressions[{index}].{field}");
            match (expression.operator.as_str(), expression.values.is_empty()) {
                ("In" | "NotIn", false) | ("Exists" | "DoesNotExist", true) => {}
                ("In" | "NotIn", true) => self.add(&path("values"), "is empty: this operator needs a value"),
                ("Exists" | "DoesNotExist", false) => {
                    self.add(&path("values"), "is set: this operator takes no values")
                }
                _ => self.add(&path("operator"), "use In, NotIn, Exists or DoesNotExist"),
            }
            self.in_key(&path("key"), &expression.key);
            expression.values.iter().for_each(|value| self.in_value(&path("values"), value));
        }
    }

    fn in_labels(&mut self, path: &str, labels: &BTreeMap<String, String>) {
        for (key, value) in labels {
            self.in_key(path, key);
            self.in_value(path, value);
        }
    }

    fn in_key(&mut self, path: &str, key: &str) {
        if !is_label_key(key) {
            self.add(
                path,
                format!("{key:?} cannot be a key: after an optional DNS name and '/', {NAME_RULE}"),
            );
        }
    }

    fn in_value(&mut self, path: &str, value: &str) {
        if !is_label_value(value) {
            self.add(path, format!("{value:?} cannot be a label's value: {NAME_RULE}"));
        }
    }
}

fn count_types(source: &Source) -> usize {
    let has_text = source.in_line.as_ref().is_some_and(|text| !text.is_empty());
    let set =
        [source.config_map.is_some(), source.secret.is_some(), has_text, source.use_default_cas.is_some()];
    set.into_iter().filter(|is_set| *is_set).count()
}
