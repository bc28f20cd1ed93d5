//! Finds the functions that register a project's controllers and webhooks, by kubebuilder's names for them.

/// One call for the plugin's `setup`, with the package that it is in left as `PACKAGE`.
#[derive(Debug, PartialEq)]
pub struct Setup {
    pub call: String,
    /// What its author must still look at.
    pub doubt: Option<String>,
    pub is_webhook: bool,
}

/// What kubebuilder's main gives to a field of a reconciler, by the field's type.
fn value_of(go_type: &str, reconciler: &str) -> Option<String> {
    let name = reconciler.to_lowercase();
    Some(match go_type {
        "client.Client" => "mgr.GetClient()".into(),
        "client.Reader" => "mgr.GetAPIReader()".into(),
        "*runtime.Scheme" => "mgr.GetScheme()".into(),
        "logr.Logger" => "mgr.GetLogger()".into(),
        "record.EventRecorder" => format!("mgr.GetEventRecorderFor({name:?})"),
        "events.EventRecorder" | "recorder.EventRecorder" => format!("mgr.GetEventRecorder({name:?})"),
        _ => return None,
    })
}

fn controller(reconciler: &str, package: &str) -> Setup {
    let body = package.split_once(&format!("type {reconciler} struct {{")).map_or("", |(_, rest)| rest);
    let lines = body.lines().take_while(|line| !line.starts_with('}'));
    let (mut fields, mut unset) = (Vec::new(), Vec::new());
    for line in lines.map(|line| line.split("//").next().unwrap_or_default()) {
        let words: Vec<&str> = line.split_whitespace().collect();
        let Some(first) = words.first() else { continue };
        // An embedded field goes by the name of its type.
        let (name, go_type) =
            (first.rsplit(['.', '*']).next().unwrap_or(first), words.get(1).unwrap_or(first));
        match value_of(go_type, reconciler).filter(|_| name.starts_with(char::is_uppercase)) {
            Some(value) => fields.push(format!("{name}: {value}")),
            None => unset.push(name),
        }
    }
    let doubt = match package.contains(&format!("func New{reconciler}(")) {
        true => {
            Some(format!("{reconciler} has a constructor: call New{reconciler} as the project's main does"))
        }
        false if unset.is_empty() => None,
        false => Some(format!(
            "{reconciler} has more fields ({}): set them as the project's main does",
            unset.join(", ")
        )),
    };
    let call = format!("(&PACKAGE.{reconciler}{{{}}}).SetupWithManager(mgr)", fields.join(", "));
    Setup { call, doubt, is_webhook: false }
}

/// Those of one package, given the text of all its files.
pub fn find(package: &str) -> Vec<Setup> {
    let webhook = |call: String| Setup { call, doubt: None, is_webhook: true };
    let setup = |line: &str| {
        let declaration = line.strip_prefix("func ")?;
        let (receiver, function) = match declaration.strip_prefix('(') {
            Some(rest) => rest.split_once(") ")?,
            None => ("", declaration),
        };
        let (receiver, name) = (receiver.rsplit([' ', '*']).next()?, function.split_once('(')?.0);
        let is_exported = receiver.starts_with(char::is_uppercase);
        let mut found = match name {
            "SetupWithManager" if is_exported => controller(receiver, package),
            "SetupWebhookWithManager" if is_exported => {
                webhook(format!("(&PACKAGE.{receiver}{{}}).{name}(mgr)"))
            }
            _ if receiver.is_empty() && name.starts_with("Setup") && name.ends_with("WebhookWithManager") => {
                webhook(format!("PACKAGE.{name}(mgr)"))
            }
            _ => return None,
        };
        if function.split(')').next()?.contains(',') {
            found.doubt =
                Some(format!("{name} takes more than the manager: call it as the project's main does"));
        }
        Some(found)
    };
    package.lines().filter_map(setup).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usual_fields_are_set_and_others_are_named() {
        let package = "type AReconciler struct {\r\n\tclient.Client\r\n\t// why\r\n\tScheme *runtime.Scheme // it\r\n\
            \tLimit  int\r\n}\r\nfunc (r *AReconciler) SetupWithManager(mgr ctrl.Manager) error {\r\n\
            func SetupAWebhookWithManager(mgr ctrl.Manager) error {\r\nfunc (r *b) SetupWithManager(mgr ctrl.Manager) error {";

        let [controller, webhook] = &find(package)[..] else { panic!("{:?}", find(package)) };

        let call =
            "(&PACKAGE.AReconciler{Client: mgr.GetClient(), Scheme: mgr.GetScheme()}).SetupWithManager(mgr)";
        assert_eq!(controller.call, call);
        assert!(controller.doubt.as_ref().unwrap().contains("more fields (Limit)"));
        assert_eq!((webhook.call.as_str(), &webhook.doubt), ("PACKAGE.SetupAWebhookWithManager(mgr)", &None));
    }
}
