//! Sends a request that a plugin in direct mode has written.

use http::Method;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde_json::json;
use tholepin_model::direct::{ApiReply, ApiRequest, ApiVerb, PatchFormat};
use tholepin_model::object::Resource;

use crate::apply_body::apply_body;
use crate::client::{Call, Cluster, JSON, path};
use crate::error::Error;
use crate::write::{APPLY, JSON_PATCH, MERGE, Mode, STRATEGIC, text_of};

impl Cluster {
    /// Sends `request`, and gives the API server's reply, whatever its status. None if the reply to a read is
    /// larger than `max_bytes`.
    pub async fn pass(
        &self,
        resource: &Resource,
        request: &ApiRequest,
        mode: Mode,
        max_bytes: usize,
    ) -> Result<Option<ApiReply>, Error> {
        let method = match request.verb {
            ApiVerb::Get | ApiVerb::List => Method::GET,
            ApiVerb::Create => Method::POST,
            ApiVerb::Update => Method::PUT,
            ApiVerb::Patch => Method::PATCH,
            ApiVerb::Delete | ApiVerb::Deletecollection => Method::DELETE,
        };
        let namespace = Some(&*request.namespace).filter(|name| !name.is_empty());
        let mut call = Call::new(method, path(resource, namespace, &[&request.name, &request.subresource]));
        call.query = request.options.iter().map(|(name, value)| (&**name, &**value)).collect();
        call.query.retain(|(name, _)| mode == Mode::Real || *name != "dryRun");
        call.body = match request.patch_type {
            _ if request.body.is_null() => None,
            None if mode == Mode::DryRun && call.method == Method::DELETE => {
                // A delete that has a body takes its options from there alone.
                let mut options = request.body.clone();
                options["dryRun"] = json!(["All"]);
                Some((JSON, text_of(&options)))
            }
            None => Some((JSON, text_of(&request.body))),
            Some(PatchFormat::Merge) => Some((MERGE, text_of(&request.body))),
            Some(PatchFormat::Json) => Some((JSON_PATCH, text_of(&request.body))),
            Some(PatchFormat::Strategic) => Some((STRATEGIC, text_of(&request.body))),
            Some(PatchFormat::Apply) => Some((APPLY, apply_body(&request.body))),
        };
        let answer = async {
            if !request.is_read() {
                return self.change(call, mode).await.map(Some);
            }
            match Limited::new(self.open(call).await?, max_bytes).collect().await {
                Ok(body) => Ok(Some((200, body.to_bytes()))),
                Err(error) if error.is::<LengthLimitError>() => Ok(None),
                Err(error) => Err(self.unanswered(error)),
            }
        };
        let answer = match answer.await {
            Err(Error::Refused { code, body, .. }) => Some((code, body.into())),
            other => other?,
        };
        Ok(answer.map(|(status, body)| ApiReply::new(status, String::from_utf8_lossy(&body).into())))
    }
}
