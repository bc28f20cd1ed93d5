//! OpenStack Neutron's API v2.0, as far as `network` and `pod-ports` use it.
//!
//! Every failure has a reason: `NeutronUnavailable`, or Neutron's own word, such as `SubnetInUse`.

use std::net::IpAddr;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;
use tholepin_sdk::serde_json::from_value;

/// The endpoint that a plugin declares, and the operator gives a URL.
pub const ENDPOINT: &str = "neutron";

/// Nothing announces that the last port has gone, and a backoff would notice it minutes late.
const IN_USE_DELAY: Duration = Duration::from_secs(10);

/// Something that Neutron stores.
pub trait Item: DeserializeOwned {
    /// The key around one of them in a body. The collection's name adds an s.
    const NAME: &str;

    fn id(&self) -> &str;
}

macro_rules! item {
    ($type:ident, $name:literal, { $($field:ident: $field_type:ty),* }) => {
        #[derive(Debug, Deserialize)]
        pub struct $type {
            pub id: String,
            pub name: String,
            pub description: String,
            $(pub $field: $field_type),*
        }

        impl Item for $type {
            const NAME: &str = $name;

            fn id(&self) -> &str {
                &self.id
            }
        }
    };
}

item!(Network, "network", { admin_state_up: bool });
item!(Subnet, "subnet", { cidr: String, gateway_ip: Option<IpAddr>, allocation_pools: Vec<Pool> });
item!(Port, "port", { network_id: String, device_owner: String, mac_address: String, fixed_ips: Vec<FixedIp> });

/// Addresses that ports are given, both ends included.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    pub start: IpAddr,
    pub end: IpAddr,
}

#[derive(Debug, Deserialize)]
pub struct FixedIp {
    pub ip_address: IpAddr,
}

/// `NAMESPACE/NAME`, cut to the length that Neutron takes. It is for people: names are not unique there.
pub fn name_for(object: &Metadata) -> String {
    format!("{}/{}", object.namespace.as_deref().unwrap_or_default(), object.name).chars().take(255).collect()
}

/// The requests of one reconcile.
pub struct Neutron<'a, C>(pub &'a Snapshot<C>);

impl<C> Neutron<'_, C> {
    /// Those whose fields have exactly these values, the oldest first.
    pub fn find<T: Item>(&self, filters: &[(&str, &str)]) -> Result<Vec<T>> {
        let request =
            filters.iter().fold(request::<T>("GET"), |all, (field, value)| all.query(*field, *value));
        let mut items: Vec<Value> = self.call(request, &format!("{}s", T::NAME))?;
        // Neutron can be set to ignore a filter that it does not know, and what is found may get deleted.
        items.retain(|item| filters.iter().all(|(field, value)| item[field] == *value));
        items.sort_by_cached_key(|item| (item["created_at"].to_string(), item["id"].to_string()));
        Ok(from_value(items.into())?)
    }

    pub fn create<T: Item>(&self, fields: Value) -> Result<T> {
        self.call(request::<T>("POST").json(json!({T::NAME: fields})), T::NAME)
    }

    pub fn update<T: Item>(&self, item: &T, fields: Value) -> Result<T> {
        self.call(request::<T>("PUT").segment(item.id()).json(json!({T::NAME: fields})), T::NAME)
    }

    /// One that has gone already counts as deleted.
    pub fn delete<T: Item>(&self, item: &T) -> Result<()> {
        self.send(request::<T>("DELETE").segment(item.id())).map(drop)
    }

    fn call<T: DeserializeOwned>(&self, request: Request, key: &str) -> Result<T> {
        let mut body: Value = self.send(request)?.json()?;
        let content = body.get_mut(key).ok_or_else(|| format!("Neutron's reply has no {key:?}"))?;
        Ok(from_value(content.take())?)
    }

    fn send(&self, request: Request) -> Result<Response> {
        let (what, deletes) = (format!("{} {}", request.method, request.path), request.method == "DELETE");
        let reply = self.0.fetch(ENDPOINT, request).map_err(|cause| {
            Failure::transient(format!("Neutron did not answer {what}: {cause}")).reason("NeutronUnavailable")
        })?;
        if deletes && reply.status == 404 {
            return Ok(reply);
        }
        let (status, body) = (reply.status, reply.json::<Value>().unwrap_or_default());
        reply.error_for_status().map_err(|mut failure| {
            let error = &body["NeutronError"];
            let fallback = if status >= 500 { "NeutronUnavailable" } else { "NeutronRefused" };
            let reason = error["type"].as_str().filter(|word| status < 500 && !word.is_empty());
            let reason = reason.unwrap_or(fallback);
            let cause = error["message"].as_str().unwrap_or(&failure.message);
            failure.message = format!("Neutron refused {what}: {cause}");
            failure.permanent = status == 400;
            if reason.ends_with("InUse") { failure.retry_after(IN_USE_DELAY) } else { failure }.reason(reason)
        })
    }
}

fn request<T: Item>(method: &str) -> Request {
    Request::new(method, format!("/v2.0/{}s", T::NAME))
}

#[cfg(test)]
mod tests;
