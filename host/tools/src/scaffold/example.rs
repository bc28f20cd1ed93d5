//! The example object that a plugin for an existing kind comes with.

use serde_json::Value;
use tholepin_devkit::assets;

use super::draft::Draft;

/// The lines of YAML that an object of an existing kind needs beside its metadata.
pub fn body(draft: &Draft) -> String {
    let Some(crd) = &draft.crd else {
        let known = assets::text(&format!("host/tools/templates/shared/bodies/{}.yaml", draft.kind));
        return known.as_deref().map_or("# Add any field that this kind requires.", str::trim_end).into();
    };
    let mut lines = vec!["# Only what the schema requires, with stand-in values.".to_owned()];
    for (key, value) in least_value(&crd.schema).as_object().into_iter().flatten() {
        if !["apiVersion", "kind", "metadata"].contains(&key.as_str()) {
            lines.push(format!("{}: {value}", Value::from(key.as_str())));
        }
    }
    lines.join("\n")
}

/// A value of this schema with only its required fields.
fn least_value(schema: &Value) -> Value {
    let stated = [&schema["default"], &schema["enum"][0], &schema["minimum"]];
    if let Some(value) = stated.into_iter().find(|value| !value.is_null()) {
        return value.clone();
    }
    match schema["type"].as_str().unwrap_or_default() {
        "string" if schema["format"] == "date-time" => "2026-01-01T00:00:00Z".into(),
        "string" if schema["format"] == "byte" => "".into(),
        "string" => "example".into(),
        "integer" | "number" => 1.into(),
        "boolean" => false.into(),
        "array" => Value::Array(Vec::new()),
        _ if schema["x-kubernetes-int-or-string"] == true => 1.into(),
        _ => {
            let keys = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            keys.map(|key| (key, least_value(&schema["properties"][key]))).collect()
        }
    }
}
