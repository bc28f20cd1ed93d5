//! Tells the author what to do when a crate cannot work in the sandbox.

use anyhow::{Error, Result, anyhow, bail, ensure};

use super::compiler::TARGET;

const NO_SYSTEM: &str = "needs sockets, files or threads, and a plugin has none. Read the cluster through the \
                         snapshot, call HTTP services with `snapshot.fetch`, and remove the crate or turn off its \
                         default features";

/// Adds advice to the compiler's words, where a dependency is what failed.
pub fn explain(error: Error) -> Error {
    let output = format!("{error:#}");
    match failed_dependency(&output) {
        Some((name, advice)) => anyhow!(
            "{output}\n\nThe crate `{name}` {advice}. `cargo tree --invert {name} --target {TARGET}` shows what brings it in."
        ),
        None => error,
    }
}

fn failed_dependency(output: &str) -> Option<(&str, &'static str)> {
    let name_after = |marker: &str| output.split_once(marker)?.1.split(['`', ' ']).next();
    if let Some(name) = name_after("failed to run custom build command for `") {
        let advice =
            "has a build script that failed. If it compiles or links C, use a crate in pure Rust instead";
        return Some((name, advice));
    }
    let name = name_after("could not compile `")?;
    let advice = match name {
        "getrandom" if output.contains("\"js\" feature") => {
            "has to take its entropy from the SDK: add `getrandom = { version = \"0.2\", features = [\"custom\"] }` \
             to Cargo.toml"
        }
        "getrandom" => {
            "has to take its entropy from the SDK: put `rustflags = [\"--cfg\", 'getrandom_backend=\"custom\"']` under \
             [target.wasm32-unknown-unknown] in .cargo/config.toml, and leave RUSTFLAGS unset"
        }
        "uuid" => "has to take its entropy from the SDK: give it the feature `rng-getrandom`",
        "mio" | "socket2" | "tokio" | "rustix" | "errno" | "polling" | "nix" => NO_SYSTEM,
        _ if output.contains(&format!("/{name}-")) && output.contains("registry") => {
            "does not compile for Wasm without an operating system: turn off its default features, or use another"
        }
        _ => return None,
    };
    Some((name, advice))
}

/// Refuses a module that compiled but that the host could only reject in its own terms.
pub fn check_module(module: &[u8]) -> Result<()> {
    // Names of imports and exports stand in a module as plain text.
    let text = String::from_utf8_lossy(module);
    if text.contains("__wbindgen_placeholder__") {
        bail!(
            "a dependency calls JavaScript through wasm-bindgen, and a plugin has no browser around it. Turn off \
             features such as `js` and `wasmbind`, and use `snapshot.now` and `snapshot.fetch` for time and HTTP. \
             `cargo tree --invert wasm-bindgen --target {TARGET}` shows what brings it in"
        );
    }
    ensure!(
        text.contains("cabi_post_describe"),
        "the crate exports no plugin: add `tholepin_sdk::plugin!(describe);` to src/lib.rs"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn explained(output: &str) -> String {
        explain(anyhow!(output.to_owned())).to_string()
    }

    #[test]
    fn an_error_in_the_authors_code_is_left_in_the_compilers_words() {
        let output = "error: expected `;`\n --> src/lib.rs:3:9\nerror: could not compile `shop` (lib)";
        assert_eq!(explained(output), output);
    }

    #[test]
    fn a_dependency_that_fails_is_named_with_its_remedy() {
        let failing =
            |name: &str| explained(&format!("error: could not compile `{name}` (lib) due to 1 error"));

        assert!(failing("mio").contains("snapshot.fetch"));
        assert!(failing("getrandom").contains("getrandom_backend"));
        assert!(failing("uuid").contains("cargo tree --invert uuid "));
        let native = explained("error: failed to run custom build command for `openssl-sys v0.9.1`");
        assert!(native.contains("The crate `openssl-sys` has a build script"));
    }

    #[test]
    fn a_module_for_a_browser_or_without_a_plugin_is_refused() {
        let refusal = |module: &[u8]| check_module(module).unwrap_err().to_string();

        assert!(check_module(b"\0asm\xff\x12cabi_post_describe").is_ok());
        assert!(refusal(b"\0asm").contains("plugin!(describe)"));
        assert!(refusal(b"\x18__wbindgen_placeholder__\x12cabi_post_describe").contains("wasmbind"));
    }
}
