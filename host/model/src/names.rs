//! The names that the host leaves on objects, and the rules for names that come from outside.
//! Users' clusters hold these strings, so none of them can change.

/// The prefix of all of Tholepin's field managers.
pub const MANAGER_PREFIX: &str = "tholepin/";
/// The label that holds the parent's uid where an owner reference cannot.
pub const OWNER_LABEL: &str = "tholepin.dev/owner";
/// The annotation that holds the hash of a recreate child's desired state.
pub const HASH_ANNOTATION: &str = "tholepin.dev/hash";
/// The annotation by which a label-tracked child is recognised after a restore has changed its
/// parent's uid: a hash of the parent's name, a dot, and a hash of the child's own.
pub const PARENT_ANNOTATION: &str = "tholepin.dev/parent";
/// The annotation that holds the fingerprint of a create which admission has changed.
pub const ADMITTED_ANNOTATION: &str = "tholepin.dev/admitted";
/// What follows a field manager in the name under which its refused applies are repaired.
pub const REPAIR_SUFFIX: &str = "/repair";
/// `"true"` stops an object's reconciles.
pub const PAUSED_ANNOTATION: &str = "tholepin.dev/paused";
/// A change of its value asks for a reconcile.
pub const RECONCILE_AT_ANNOTATION: &str = "tholepin.dev/reconcile-at";
/// The label of a `Plugin` that says which shard runs it.
pub const SHARD_LABEL: &str = "tholepin.dev/shard";
/// The label of a webhook configuration that names its plugin.
pub const PLUGIN_LABEL: &str = "tholepin.dev/plugin";
/// The label of a webhook configuration that tells the hosts which keep it from other hosts.
pub const HOST_LABEL: &str = "tholepin.dev/host";
/// Keeps a cluster `Plugin` while objects carry the finalizer of its clean-up.
pub const PLUGIN_FINALIZER: &str = "plugins.tholepin.dev/clean-up";

/// The annotation of a shard's Lease that holds the leader's metrics port.
pub const PORT_ANNOTATION: &str = "tholepin.dev/metrics-port";
/// The audience of a token that is meant only for a host.
pub const HOST_AUDIENCE: &str = "tholepin.dev";

/// The annotation of a shard's Lease that holds the rollout stage of a plugin from the folder.
pub fn stage_annotation(plugin: &str) -> String {
    format!("stage.tholepin.dev/{plugin}")
}

/// The name that a `NamespacedPlugin` runs under.
pub fn tenant_plugin(namespace: &str, name: &str) -> String {
    format!("{namespace}.{name}")
}

/// The namespace and the name of the `NamespacedPlugin` that runs as `plugin`. No other plugin's name has a dot.
pub fn tenant_of(plugin: &str) -> Option<(&str, &str)> {
    plugin.split_once('.')
}

/// Whether a plugin of either kind can run under `name`.
pub fn is_plugin_name(name: &str) -> bool {
    name.len() <= 63 && name.splitn(2, '.').all(is_dns_label)
}

/// The field manager of a plugin's children, and of the objects that it reconciles.
pub fn manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}")
}

/// The plugin that a field manager belongs to, if it is one of ours.
pub fn plugin_of(manager: &str) -> Option<&str> {
    manager.strip_prefix(MANAGER_PREFIX)?.split('/').next()
}

/// Whether the field manager `name` is `manager`, or one of those that it uses for its other writes.
pub fn is_within(name: &str, manager: &str) -> bool {
    name.strip_prefix(manager).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The field manager of what one parent applies to someone else's object.
pub fn guest_manager(plugin: &str, parent_uid: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}/{parent_uid}")
}

/// The field manager of a status that has no subresource to keep it apart from other fields.
pub fn inline_status_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}/status")
}

/// The field manager of `spec.conversion` in a CRD that a plugin converts.
pub fn conversion_manager(plugin: &str) -> String {
    format!("{MANAGER_PREFIX}{plugin}/conversion")
}

/// The name of a plugin's webhook configurations.
pub fn webhook_configuration(plugin: &str) -> String {
    format!("tholepin-{plugin}")
}

/// The finalizer that waits for a plugin's clean-up.
pub fn finalizer(plugin: &str) -> String {
    format!("tholepin.dev/{plugin}")
}

/// The finalizer that waits for the host to delete label-tracked children.
pub fn children_finalizer(plugin: &str) -> String {
    format!("children.tholepin.dev/{plugin}")
}

/// The annotation that lists the kinds of a parent's children which only a pattern declares.
pub fn kinds_annotation(plugin: &str) -> String {
    format!("kinds.tholepin.dev/{plugin}")
}

/// Whether `name` is a DNS label, as the names of namespaces and plugins are.
pub fn is_dns_label(name: &str) -> bool {
    (1..=63).contains(&name.len())
        && name.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b == b'-')
        && !name.starts_with('-')
        && !name.ends_with('-')
}

/// Whether `name` is DNS labels joined by dots, as API groups are.
pub fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

/// Whether any kind could have an object of this name. Each kind adds rules of its own.
pub fn is_object_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= 512
        && !name.contains(|c: char| c == '/' || c == '%' || c.is_control())
}

/// Whether `text` can be a label's value.
pub fn is_label_value(text: &str) -> bool {
    text.is_empty()
        || (text.len() <= 63
            && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b))
            && text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.ends_with(|c: char| c.is_ascii_alphanumeric()))
}

/// Whether `text` can be the key of a label or an annotation, or a condition's type.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Whether `text` can be the reason of an event or a condition.
pub fn is_reason(text: &str) -> bool {
    text.len() <= 128
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_,:".contains(&b))
}
