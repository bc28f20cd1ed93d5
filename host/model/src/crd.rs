//! The CustomResourceDefinitions that a plugin brings.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::object::{Kind, Resource};
use crate::{document, names, spelling};

const APPROVAL: &str = "api-approved.kubernetes.io";

/// An entry of a manifest's `crds`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CrdText {
    /// One or more definitions, as YAML or JSON.
    pub text: String,
    /// The API group to put them under, in place of their own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
}

/// A definition that has the parts that the host relies on.
#[derive(Clone, Debug, PartialEq)]
pub struct Crd {
    value: Value,
    converted: bool,
}

/// The objects of a YAML or JSON file, with each `List` opened. A misspelt field of a definition is refused.
pub fn documents(bytes: &[u8]) -> Result<Vec<Value>, String> {
    let open = |mut document: Value| {
        let is_list = document["kind"].as_str().is_some_and(|kind| kind.ends_with("List"));
        match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => std::mem::take(items),
            _ => vec![document],
        }
    };
    let text = document::decode(bytes).map_err(|error| error.0)?;
    let read: Vec<Value> = document::from_yaml(bytes).map_err(|error| error.0)?;
    let objects: Vec<Value> = read.into_iter().flat_map(open).collect();
    let own = Crd::resource().kind;
    let mut definitions = objects.iter().filter(|it| it["apiVersion"] == *own.api_version);
    definitions.try_for_each(|definition| spelling::CRD.check(definition, &text)).map(|()| objects)
}

impl CrdText {
    /// The definitions in the text, under their final group.
    pub fn definitions(&self) -> Result<Vec<Crd>, String> {
        let documents = documents(self.text.as_bytes())?;
        if documents.is_empty() {
            return Err("it holds no CustomResourceDefinition".into());
        }
        documents.into_iter().map(|value| Crd::new(value, self.group.as_deref())).collect()
    }
}

impl Crd {
    /// The kind of a definition itself.
    pub fn resource() -> Resource {
        let kind = Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        Resource { kind, plural: "customresourcedefinitions".into(), namespaced: false, has_status: true }
    }

    /// Checks `value`, and moves it to `group` if one is given.
    pub fn new(mut value: Value, group: Option<&str>) -> Result<Crd, String> {
        let own = Crd::resource().kind;
        if value["apiVersion"] != *own.api_version || value["kind"] != *own.kind {
            return Err(format!("each document must be a {}", own.as_entry()));
        }
        let text = |path: &str| match value.pointer(path).and_then(Value::as_str) {
            Some(text) => Ok(text.to_owned()),
            None => Err(format!("a definition lacks {}", path[1..].replace('/', "."))),
        };
        let (_, _, plural) =
            (text("/metadata/name")?, text("/spec/names/kind")?, text("/spec/names/plural")?);
        let final_group = group.map_or_else(|| text("/spec/group"), |group| Ok(group.to_owned()))?;
        let name = format!("{plural}.{final_group}");
        if !names::is_dns_subdomain(&name) || !final_group.contains('.') {
            return Err(format!(
                "{name:?} cannot name a definition: its group must be a domain in lower case"
            ));
        }
        if group.is_none() && value["metadata"]["name"] != *name {
            return Err(format!("the definition of {plural} must be named {name}"));
        }
        if group.is_some() {
            let mut change = json!({"metadata": {"name": name}, "spec": {"group": final_group}});
            let protected = [".k8s.io", ".kubernetes.io"].iter().any(|domain| name.ends_with(domain));
            if protected && value["metadata"]["annotations"].get(APPROVAL).is_none() {
                change["metadata"]["annotations"] =
                    json!({APPROVAL: "unapproved, moved here by a plugin's config"});
            }
            json_patch::merge(&mut value, &change);
        }
        Ok(Crd { value, converted: false })
    }

    /// The same for a plugin that converts it. The host writes `spec.conversion`, so any that it has is dropped.
    pub(crate) fn converted(mut self) -> Crd {
        json_patch::merge(&mut self.value, &json!({"spec": {"conversion": null}}));
        Crd { converted: true, ..self }
    }

    /// Whether the plugin that brings it converts between its versions.
    pub fn is_converted(&self) -> bool {
        self.converted
    }

    /// Its kind at each version, served or not.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.versions().map(|version| self.kind_at(version))
    }

    fn kind_at(&self, version: &Value) -> Kind {
        let spec = &self.value["spec"];
        let [group, version, kind] = [&spec["group"], &version["name"], &spec["names"]["kind"]]
            .map(|it| it.as_str().unwrap_or_default());
        Kind::new(&format!("{group}/{version}"), kind)
    }

    /// The schema of a version such as `v1`.
    pub fn schema(&self, version: &str) -> Option<&Value> {
        Some(&self.versions().find(|known| known["name"] == version)?["schema"]["openAPIV3Schema"])
    }

    /// Whether it serves, or has stored objects in, more than one version. It must come from a cluster.
    pub fn has_several_versions(&self) -> bool {
        let served =
            self.versions().filter(|version| version["served"] == true).map(|version| &version["name"]);
        let mut used = served.chain(self.value["status"]["storedVersions"].as_array().into_iter().flatten());
        used.next().is_some_and(|first| used.any(|other| other != first))
    }

    /// Its name: the plural and the group.
    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// The whole definition.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Its entries under `spec.versions`.
    pub fn versions(&self) -> impl Iterator<Item = &Value> {
        self.value["spec"]["versions"].as_array().into_iter().flatten()
    }

    /// What discovery will say once it is installed, for each version that it serves.
    pub fn resources(&self) -> impl Iterator<Item = Resource> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let spec = &self.value["spec"];
        self.versions().filter(|version| version["served"] == true).map(move |version| Resource {
            kind: self.kind_at(version),
            plural: text(&spec["names"]["plural"]),
            namespaced: spec["scope"] != "Cluster",
            has_status: version["subresources"]["status"].is_object(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
        metadata: {name: things.a.example}\nspec:\n  group: a.example\n  names: {kind: Thing, plural: things}\n  \
        versions: [{name: v1, served: true, subresources: {status: {}}}]\n";

    fn under(group: &str) -> Crd {
        CrdText { text: TEXT.into(), group: Some(group.into()) }.definitions().unwrap().remove(0)
    }

    #[test]
    fn another_group_renames_the_definition() {
        let crd = under("b.example");
        assert_eq!(crd.name(), "things.b.example");
        assert_eq!(crd.resources().next().unwrap().kind, Kind::new("b.example/v1", "Thing"));
        assert_eq!(crd.value()["metadata"].get("annotations"), None);
    }

    #[test]
    fn a_protected_group_is_marked_as_unapproved() {
        let crd = under("sample.k8s.io");
        assert!(crd.value()["metadata"]["annotations"][APPROVAL].as_str().unwrap().starts_with("unapproved"));
    }

    #[test]
    fn a_list_from_kubectl_is_opened() {
        let definitions = documents(TEXT.as_bytes()).unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": definitions});
        assert_eq!(documents(list.to_string().as_bytes()), Ok(definitions));
    }
}
