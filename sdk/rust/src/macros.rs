//! The macros that an author calls. They expand in the author's crate, and name only public items.

/// Makes the crate a plugin. It takes a `fn(&Config) -> Result<Plugin<Config>>`, where `Config` is
/// any type that serde can read, or [`NoConfig`](crate::NoConfig). An error refuses the load.
///
/// The function runs at load and at the start of each call, so it should only declare.
#[cfg(target_arch = "wasm32")]
#[macro_export]
macro_rules! plugin {
    ($describe:expr) => {
        const _: () = {
            use $crate::guest::bindings as __bindings;

            struct __Exports;

            impl __bindings::Guest for __Exports {
                fn describe(
                    config: ::std::string::String,
                ) -> $crate::Result<::std::string::String, ::std::string::String> {
                    $crate::guest::describe($describe, &config)
                }

                fn reconcile(
                    snapshot: &__bindings::Snapshot,
                ) -> $crate::Result<__bindings::Plan, __bindings::Failure> {
                    $crate::guest::reconcile($describe, snapshot)
                }
            }

            impl __bindings::exports::tholepin::controller::admission::Guest for __Exports {
                fn admit(
                    request: ::std::string::String,
                    snapshot: &__bindings::Snapshot,
                ) -> $crate::Result<::std::string::String, __bindings::Failure> {
                    $crate::guest::admit($describe, request, snapshot)
                }
            }

            impl __bindings::exports::tholepin::controller::conversion::Guest for __Exports {
                fn convert(
                    entry: u32,
                    config: ::std::string::String,
                    objects: ::std::vec::Vec<::std::string::String>,
                ) -> $crate::Result<::std::vec::Vec<::std::string::String>, ::std::string::String> {
                    $crate::guest::convert($describe, entry, &config, objects)
                }
            }

    __bindings::export!(__Exports with_types_in __bindings);
        };
    };
}

/// Makes the crate a plugin. It takes a `fn(&Config) -> Result<Plugin<Config>>`, where `Config` is
/// any type that serde can read, or [`NoConfig`](crate::NoConfig). An error refuses the load.
///
/// The function runs at load and at the start of each call, so it should only declare.
#[cfg(not(target_arch = "wasm32"))]
#[macro_export]
macro_rules! plugin {
    ($describe:expr) => {
        // Nothing is exported natively, but the function has the same type check and counts as used.
        const _: fn() = || {
            let _ = $crate::testing::manifest($describe, ());
        };
    };
}

/// Declares a kind from the type of its spec and, optionally, of its status.
///
/// ```
/// # use tholepin_sdk::prelude::*;
/// #[derive(serde::Deserialize)]
/// struct Spec { size: u32 }
/// #[derive(serde::Deserialize)]
/// struct Status { url: Option<String> }
///
/// resource!(Bucket, "example.com/v1", spec: Spec, status: Status);
///
/// assert_eq!(Bucket::kind().name(), "Bucket");
/// ```
///
/// `Bucket` is then [`Object<Spec, Status>`](crate::Object), and a [`Resource`](crate::Resource).
#[macro_export]
macro_rules! resource {
    ($(#[$attribute:meta])* $visibility:vis $kind:ident, $api_version:expr, spec: $spec:ty $(, status: $status:ty)? $(,)?) => {
        $(#[$attribute])*
        $visibility type $kind = $crate::Object<$spec $(, $status)?>;

        impl $crate::ObjectSpec for $spec {
            const API_VERSION: &'static str = $api_version;
            const KIND: &'static str = stringify!($kind);
        }
    };
}
