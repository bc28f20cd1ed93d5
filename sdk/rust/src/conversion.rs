//! A conversion between two versions of a kind: its entry in the manifest, and its function.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::failure::{Failure, Result};
use crate::json::encode;
use crate::kind::{Kind, Reference};
use crate::object::decode_object;

/// From one object's JSON to another's. A failure names the object.
type Handler = Box<dyn Fn(&str) -> Result<String>>;

#[derive(Serialize)]
pub(crate) struct Conversion {
    pub kind: String,
    pub from: String,
    pub to: String,
    #[serde(skip)]
    pub handler: Handler,
}

impl Conversion {
    #[track_caller]
    pub fn new<Old: DeserializeOwned, New: Serialize>(
        from: Kind<Old>,
        to: Kind<New>,
        convert: impl Fn(Old) -> Result<New> + 'static,
    ) -> Self {
        assert!(from.name() == to.name(), "cannot convert {from:?} to {to:?}: they are different kinds");
        let handler = move |text: &str| match convert(decode_object(text)?) {
            Ok(converted) => Ok(encode(&converted)),
            Err(failure) => {
                Err(Failure { message: format!("{}: {failure}", Reference::of_text(text)), ..failure })
            }
        };
        Self {
            kind: from.name().into(),
            from: from.api_version().into(),
            to: to.api_version().into(),
            handler: Box::new(handler),
        }
    }
}
