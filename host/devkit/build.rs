//! Embeds the SDKs, the WIT and the templates. See `src/assets.rs`.

use std::{env, fmt::Write, fs, io, path::PathBuf};

#[path = "src/tree.rs"]
mod tree;

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).map(PathBuf::from).expect("cargo sets it");
    let checkout = variable("CARGO_MANIFEST_DIR").join("../..");
    let out = variable("OUT_DIR");
    // A development build reads the checkout as it runs, so an edit to an SDK costs no rebuild.
    let follow_edits = env::var("PROFILE").is_ok_and(|profile| profile == "release");
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-env=THOLEPIN_ASSETS={}", if follow_edits { "embedded" } else { "checkout" });

    let (mut index, mut contents) = (String::from("&["), Vec::new());
    for root in tree::ASSET_ROOTS {
        if follow_edits {
            println!("cargo::rerun-if-changed={}", checkout.join(root).display());
        }
        for file in tree::files(&checkout.join(root))? {
            let start = contents.len();
            contents.extend(fs::read(checkout.join(root).join(&file))?);
            let _ =
                writeln!(index, "({:?}, {start}, {}),", format!("{root}/{}", file.display()), contents.len());
        }
    }
    fs::write(out.join("assets.rs"), index + "]")?;
    fs::write(out.join("assets.bin"), contents)
}
