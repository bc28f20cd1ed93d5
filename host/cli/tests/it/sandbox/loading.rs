//! From a file to a module: what loads, what is refused, and when the compiler runs.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use futures::future::join_all;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tholepin_sandbox::limits::{CACHE_FILES, COMPILERS, MAPPED_MODULES, MODULE_BYTES, TABLES};

use super::*;
use crate::harness::eventually;

/// A cache folder, and a compiler that notes the process id of each of its runs.
struct Site(TempDir);

impl Site {
    fn new() -> Site {
        Site(TempDir::new().unwrap())
    }

    fn cache(&self) -> PathBuf {
        self.0.path().join("cache")
    }

    fn sandbox_with(&self, compiler: &[&str]) -> Sandbox {
        let runs = self.0.path().join("runs");
        let shell = ["sh", "-c", r#"echo $$ >> "$0"; exec "$@""#, runs.to_str().unwrap()];
        let compiler = shell.iter().chain(compiler).map(Into::into).collect();
        Sandbox::new(Settings { cache_dir: Some(self.cache()), compiler, ..settings() }).unwrap()
    }

    fn sandbox(&self) -> Sandbox {
        self.sandbox_with(&[THOLEPIN, "compile"])
    }

    fn runs(&self) -> Vec<i32> {
        let runs = fs::read_to_string(self.0.path().join("runs")).unwrap_or_default();
        runs.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    fn compiled(&self) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.cache()).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|extension| extension == "cwasm")).collect()
    }

    /// Starts a sandbox, and returns what the module logs when it is called.
    async fn start_and_call(&self, module: &Bytes) -> String {
        let sandbox = self.sandbox();
        let guest = Guest::new(&sandbox, sandbox.load(module.clone()).await.unwrap(), ROOMY, false);
        guest.describe("{}").await.log.remove(0).text
    }
}

/// A module that logs so many letters of `api`.
fn saying(letters: usize) -> Bytes {
    wasm(&text("", &format!("(call $log (i32.const 1) (i32.const 16) (i32.const {letters}))")))
}

#[tokio::test]
async fn module_knows_its_digest_size_and_world() {
    let (sandbox, bytes) = (sandbox(), saying(3));
    let module = sandbox.load(bytes.clone()).await.unwrap();
    assert_eq!(module.digest(), format!("sha256:{}", hex::encode(Sha256::digest(&bytes))));
    assert_eq!((module.size(), module.world()), (bytes.len() as u64, "tholepin:controller@1.0.0"));
    let described = Guest::new(&sandbox, module, ROOMY, false).describe(r#"{"a":1}"#).await;
    assert_eq!(described.result.unwrap(), r#"{"a":1}"#);
}

#[tokio::test]
async fn core_module_for_another_minor_version_loads_if_this_host_has_what_it_uses() {
    let module = wasm(&text("", "").replace("@1.0.0", "@1.4.0"));
    sandbox().load(module).await.unwrap();
}

#[tokio::test]
async fn what_cannot_be_a_plugin_is_refused_in_one_clear_line() {
    let component = |imports: &str| {
        wasm(&format!(
            r#"(component {imports}
                 (core module $m (func (export "f")))
                 (core instance $i (instantiate $m))
                 (func $f (canon lift (core func $i "f")))
                 (export "describe" (func $f)) (export "reconcile" (func $f)))"#
        ))
    };
    let import = |name: &str| format!(r#"(import "{name}" (instance (export "teleport" (func))))"#);
    let ours = r#"(import "tholepin:controller/reconciling@1.0.0" (instance))"#;
    let whole = saying(3);
    let mut huge = vec![0; MODULE_BYTES + 1];
    huge[..4].copy_from_slice(b"\0asm");

    let sandbox = sandbox();
    for (file, expected) in [
        (Bytes::new(), "the file is empty"),
        (Bytes::from("#!/bin/sh\n"), "not a WebAssembly module"),
        (huge.into(), "the limit is 256Mi"),
        (whole.slice(..5), "cut short or damaged"),
        (whole.slice(..whole.len() / 2), "cut short or damaged"),
        (wasm("(component)"), "not a Tholepin plugin: it does not export `describe`"),
        (wasm(r#"(module (func (export "_start")))"#), "it is a command; build it as a library"),
        (wasm(&text("", "(i32.const 1)")), "damaged"),
        (wasm(&text(r#"(import "env" "getpid" (func))"#, "")), "imports `getpid` from env"),
        (
            wasm(&text(r#"(import "tholepin:controller/environment@1.0.0" "teleport" (func))"#, "")),
            "`teleport`",
        ),
        (component(""), "it is not built for tholepin:controller"),
        (component(ours), "exports do not fit"),
        (component(&import("tholepin:controller/reconciling@2.0.0")), "built for tholepin:controller@2.0.0"),
        (
            component(&import("tholepin:controller/reconciling@1.9.0")),
            "needs `teleport` of tholepin:controller",
        ),
        (component(&(import("wasi:http/types@0.2.0") + ours)), "use the snapshot's `fetch`"),
    ] {
        let message = sandbox.load(file).await.unwrap_err().to_string();
        assert!(message.contains(expected) && !message.contains('\n'), "{expected:?} is not in {message:?}");
    }
}

#[tokio::test]
async fn concurrent_loads_share_one_compilation_and_a_restart_needs_none() {
    let site = Site::new();
    let sandbox = site.sandbox();
    let modules: Vec<_> =
        join_all((0..20).map(|_| sandbox.load(saying(3)))).await.into_iter().flatten().collect();
    assert_eq!(modules.iter().filter(|module| Arc::ptr_eq(module, &modules[0])).count(), 20);

    assert_eq!(site.start_and_call(&saying(3)).await, "api");
    assert_eq!(site.runs().len(), 1);
    assert_eq!(fs::metadata(site.cache()).unwrap().permissions().mode() & 0o777, 0o700);
}

/// A large component with much code, whose saved heap has the `word` that it logs after `body`.
fn with_runtime(word: &str, body: &str) -> Bytes {
    with_runtime_that_has("", word, body)
}

fn with_runtime_that_has(fields: &str, word: &str, body: &str) -> Bytes {
    let runtime = format!(r#"{fields} (func {}) (data (i32.const 9000) "{word}")"#, "nop ".repeat(200_000));
    let body = format!("{body} (call $log (i32.const 1) (i32.const 9000) (i32.const {}))", word.len());
    let component = tholepin_sandbox::component(&wasm(&text(&runtime, &body))).unwrap().into_owned();
    let custom_section_of_2_mib = [&[0, 0x80, 0x80, 0x80, 1][..], &vec![0; 2 << 20]].concat();
    [component, custom_section_of_2_mib].concat().into()
}

#[tokio::test]
async fn plugins_with_one_runtime_compile_and_map_it_once_and_keep_their_own_heaps() {
    let (site, words) = (Site::new(), ["one", "two", "six"]);
    let sandbox = site.sandbox();
    let modules = join_all(words[..2].iter().map(|word| sandbox.load(with_runtime(word, "")))).await;
    assert_eq!(site.runs().len(), 3);
    let shared = site.compiled().into_iter().find(|path| path.to_str().unwrap().contains("shared")).unwrap();
    let mappings = || {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().filter(|line| line.contains("r-x") && line.contains(shared.to_str().unwrap())).count()
    };
    let guests: Vec<_> =
        modules.into_iter().map(|it| Guest::new(&sandbox, it.unwrap(), ROOMY, false)).collect();

    for _ in 0..2 {
        for (guest, word) in guests.iter().zip(words) {
            assert_eq!(guest.describe("{}").await.log[0].text, word);
            assert!(mappings() <= 1);
        }
        eventually("the runtime to be unmapped", || mappings() == 0);
    }

    assert_eq!(site.start_and_call(&with_runtime(words[2], "")).await, words[2]);
    assert_eq!(site.runs().len(), 4);
}

#[tokio::test]
async fn runtime_whose_code_needs_its_data_segments_is_compiled_with_them_and_only_once() {
    let (site, module) = (Site::new(), with_runtime("one", "(data.drop 0)"));
    assert_eq!(site.start_and_call(&module).await, "one");
    let runs = site.runs();

    assert_eq!(site.start_and_call(&module).await, "one");
    assert_eq!(site.runs(), runs);
}

#[tokio::test]
async fn tables_of_a_shared_runtime_count_towards_the_limit_of_a_call() {
    let sandbox = sandbox();
    // The module that connects it to the contract has one more.
    for (tables, fits) in [(TABLES - 1, true), (TABLES, false)] {
        let module = with_runtime_that_has(&"(table 1 funcref)".repeat(tables as usize), "one", "");
        let guest = Guest::new(&sandbox, sandbox.load(module).await.unwrap(), ROOMY, false);
        let refusal = guest.describe("{}").await.result.err().map(|failure| failure.message);
        assert_eq!(refusal.is_none(), fits, "{refusal:?}");
        assert!(refusal.as_ref().is_none_or(|message| message.contains("table count")), "{refusal:?}");
    }
}

#[tokio::test]
#[ignore = "long"]
async fn second_plugin_in_an_interpreted_language_compiles_only_what_is_its_own() {
    for language in ["python", "typescript"] {
        let site = Site::new();
        let load = async |name: String| {
            let bytes = Bytes::copy_from_slice(crate::harness::Module::named(&name).bytes());
            site.sandbox().load(bytes).await.unwrap();
            site.runs().len()
        };
        let first = load(format!("app-service-{language}")).await;
        assert!(first > 1);
        assert_eq!(load(format!("conformance-{language}")).await, first + 1);
    }
}

#[tokio::test]
async fn compiled_file_that_is_damaged_or_not_the_hosts_is_never_loaded() {
    let (site, elsewhere) = (Site::new(), Site::new());
    site.start_and_call(&saying(3)).await;
    let path = site.compiled().remove(0);
    site.start_and_call(&saying(1)).await;
    let of_another_module = site.compiled().into_iter().find(|other| *other != path).unwrap();
    elsewhere.start_and_call(&saying(3)).await;

    let good = fs::read(&path).unwrap();
    let mut flipped = good.clone();
    flipped[good.len() / 2] ^= 1;
    let foreign = [&of_another_module, &elsewhere.compiled()[0]].map(|path| fs::read(path).unwrap());
    for bad in [flipped, good[..good.len() / 2].to_vec(), Vec::new()].into_iter().chain(foreign) {
        fs::write(&path, bad).unwrap();
        let before = site.runs().len();
        assert_eq!(site.start_and_call(&saying(3)).await, "api");
        assert_eq!(site.runs().len(), before + 1);
    }
}

#[tokio::test]
async fn idle_module_is_unmapped_and_comes_back_only_as_the_host_wrote_it() {
    let site = Site::new();
    let sandbox = site.sandbox();
    let guest = Guest::new(&sandbox, sandbox.load(saying(3)).await.unwrap(), ROOMY, false);
    let path = site.compiled().remove(0);
    let is_mapped = || fs::read_to_string("/proc/self/maps").unwrap().contains(path.to_str().unwrap());
    assert!(is_mapped());

    for _ in 0..2 {
        assert_eq!(guest.describe("{}").await.log[0].text, "api");
        eventually("the module to be unmapped", || !is_mapped());
    }
    assert_eq!(site.runs().len(), 1);

    let mut code = fs::read(&path).unwrap();
    let middle = code.len() / 2;
    code[middle] ^= 1;
    fs::write(&path, code).unwrap();
    let failure = guest.describe("{}").await.result.unwrap_err();
    assert!(failure.message.contains("this host did not write it"), "{}", failure.message);
    assert!(!is_mapped());
}

#[tokio::test]
async fn module_that_has_made_room_for_others_is_mapped_again_for_its_call() {
    let site = Site::new();
    let sandbox = site.sandbox();
    let mut modules = Vec::new();
    // They differ only in their source, so one compilation serves them all.
    for number in 0..MAPPED_MODULES + 10 {
        let module = tholepin_model::source_section::attach(&saying(3), &number.to_string());
        modules.push(sandbox.load(module.into()).await.unwrap());
    }
    let path = site.compiled().remove(0);
    let mappings = || {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines().filter(|line| line.contains("r-x") && line.contains(path.to_str().unwrap())).count()
    };
    eventually("the last modules to be mapped", || mappings() == MAPPED_MODULES);

    let first = Guest::new(&sandbox, modules[0].clone(), ROOMY, false);
    assert_eq!(first.describe("{}").await.log[0].text, "api");
    eventually("another module to make room", || mappings() <= MAPPED_MODULES);
    assert_eq!(site.runs().len(), 1);
}

#[tokio::test]
async fn damaged_key_costs_one_compilation() {
    let site = Site::new();
    site.start_and_call(&saying(3)).await;
    fs::write(site.cache().join("key"), "").unwrap();
    for _ in 0..2 {
        assert_eq!(site.start_and_call(&saying(3)).await, "api");
    }
    assert_eq!(site.runs().len(), 2);
}

#[tokio::test]
async fn modules_load_although_the_folder_cannot_be_written() {
    let site = Site::new();
    let started_earlier = site.sandbox();
    fs::remove_dir_all(site.cache()).unwrap();
    fs::write(site.cache(), "a file in its place stops root too").unwrap();

    started_earlier.load(saying(3)).await.unwrap();
    assert_eq!(site.start_and_call(&saying(3)).await, "api");
}

#[tokio::test]
async fn sweep_drops_the_oldest_and_spares_what_is_in_use() {
    let site = Site::new();
    let sandbox = site.sandbox();
    let in_use = sandbox.load(saying(3)).await.unwrap();
    let path = site.compiled().remove(0);
    fs::File::open(&path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let numbered = |number: usize| site.cache().join(format!("{number}.cwasm"));
    for number in 1..=CACHE_FILES + 5 {
        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(3600 * number as u64);
        fs::File::create(numbered(number)).unwrap().set_modified(time).unwrap();
    }

    sandbox.sweep();
    assert_eq!([&path, &numbered(5), &numbered(6)].map(|path| path.exists()), [true, false, true]);
    drop(in_use);
    sandbox.sweep();
    assert_eq!((path.exists(), site.compiled().len()), (false, CACHE_FILES));
}

#[tokio::test]
async fn sweep_bounds_the_size_of_what_is_unused() {
    let site = Site::new();
    let sandbox = site.sandbox();
    for number in 0..5 {
        fs::File::create(site.cache().join(format!("{number}.cwasm"))).unwrap().set_len(200 << 20).unwrap();
    }

    sandbox.sweep();

    assert_eq!(site.compiled().len(), 2);
}

#[test]
fn few_compilers_run_at_once_and_a_dropped_load_kills_its_own() {
    let (site, runtime) = (Site::new(), tokio::runtime::Runtime::new().unwrap());
    let sandbox = site.sandbox_with(&["sh", "-c", "exec sleep 600"]);
    let load = |letters| {
        let sandbox = sandbox.clone();
        runtime.spawn(async move { sandbox.load(saying(letters)).await })
    };
    let first: Vec<_> = (0..COMPILERS).map(load).collect();
    eventually("the compilers to start", || site.runs().len() == COMPILERS);
    let last = load(COMPILERS);
    let alive = || {
        let pids = site.runs().into_iter().filter_map(rustix::process::Pid::from_raw);
        pids.filter(|pid| rustix::process::test_kill_process(*pid).is_ok()).count()
    };

    first[0].abort();
    eventually("the next to take its place", || site.runs().len() == COMPILERS + 1 && alive() == COMPILERS);
    first.iter().chain([&last]).for_each(|load| load.abort());
    eventually("every compiler to end", || alive() == 0);
}

#[test]
fn compiler_ends_when_its_host_is_gone() {
    let module = crate::harness::Module::named("app-service");
    let mut command = Command::new(THOLEPIN);
    let mut child =
        command.args(["compile", "pooled"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let input = [&(module.bytes().len() as u64).to_le_bytes(), module.bytes()].concat();

    std::io::Write::write_all(&mut child.stdin.take().unwrap(), &input).unwrap();

    // Nobody reads its output, so it cannot end by finishing.
    assert_eq!(eventually("the compiler to end", || child.try_wait().unwrap()).code(), Some(1));
}

#[tokio::test]
async fn compiler_that_is_missing_or_killed_is_reported() {
    let missing = Sandbox::new(Settings { compiler: vec!["/no/such/program".into()], ..settings() }).unwrap();
    let message = missing.load(saying(3)).await.unwrap_err().to_string();
    assert!(message.starts_with("cannot compile the module: cannot run /no/such/program"), "{message}");

    let site = Site::new();
    let message =
        site.sandbox_with(&["sh", "-c", "kill -9 $$"]).load(saying(3)).await.unwrap_err().to_string();
    assert!(message.contains("perhaps for lack of memory"), "{message}");
}
